//! Diagnosis of hand-built traces.
