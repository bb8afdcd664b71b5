//! Case files against bytes that no release wrote.
