//! The `lastwrite` command, with no built-in scenario.

fn main() -> std::process::ExitCode {
    lastwrite::main(lastwrite::Suite::new())
}
