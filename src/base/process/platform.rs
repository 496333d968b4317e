//! Chooses between Linux's own interfaces and the portable ones that macOS needs.

/// On Linux only a debug build can choose the portable ones, for the tests, so a release build drops their code.
pub fn is_portable() -> bool {
    !cfg!(target_os = "linux")
        || (cfg!(debug_assertions) && std::env::var_os("AGENT_WORKER_PORTABLE").is_some_and(|set| set == "1"))
}
