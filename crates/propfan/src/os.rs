//! Operating system services that a host needs to implement file and process APIs, and that portable `std` lacks.
//!
//! Scripts cannot reach them unless the host exposes them.
//!
//! ```
//! let error = std::fs::metadata("/no/such/file").unwrap_err();
//! assert_eq!(propfan::os::errno_name(&error), "ENOENT");
//! ```

pub use propfan_os::unix::{FileMode, errno_name, is_same_file};
pub use propfan_os::{Blocking, limit_process_memory};
