//! Which worker this is. A lease is identified by its claim's random id, not by this.

use std::path::Path;

use crate::base::text::{file, words};
use crate::config::paths;

pub struct Host {
    /// Differs between two state folders on one machine, and between two machines of one name.
    pub id: String,
    pub name: String,
}

impl Host {
    pub fn with_state_in(state_dir: &Path) -> Host {
        let name = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
        let machine = file::read_text(Path::new("/etc/machine-id"), 200).unwrap_or_default();
        Host {
            id: words::digest(&format!("{name}\n{machine}\n{}", paths::real(state_dir).display()), 32),
            name,
        }
    }
}
