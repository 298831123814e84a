//! Sets the resource limits of this process.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Sets the soft and hard limits of `resource` to `limit`, or to the current soft limit if that is lower.
fn lower_limit(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = Some(getrlimit(resource).current.map_or(limit, |current| current.min(limit)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}

/// Limits the data memory of the whole process to `max_data_bytes` (`RLIMIT_DATA`), and disables core dumps.
///
/// Allocations past the limit fail. An existing lower limit is kept. An unprivileged process cannot raise the limits
/// again, so this is meant for a worker process.
pub fn limit_process_memory(max_data_bytes: u64) -> io::Result<()> {
    lower_limit(Resource::Data, max_data_bytes)?;
    lower_limit(Resource::Core, 0)
}
