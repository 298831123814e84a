//! How much memory the system will give this process.

use std::path::Path;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

/// The bytes that scripts must leave to the allocations that cannot fail: those of the host, and those that ending a
/// script needs.
pub const MEMORY_RESERVE_BYTES: usize = 32 << 20;

static IS_MEMORY_LOW: AtomicBool = AtomicBool::new(false);

/// Whether the system would now grant a mapping of `size` more bytes. It sees resource limits, strict overcommit and
/// the end of the address space. It cannot see a cgroup, which acts only when pages are touched.
pub fn can_map(size: usize) -> bool {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the address hint is null, so no mapping is replaced, and only the new, unused mapping is removed.
    unsafe { mm::mmap_anonymous(null_mut(), size, access, MapFlags::PRIVATE).and_then(|start| mm::munmap(start, size)) }
        .is_ok()
}

/// Whether [`MEMORY_RESERVE_BYTES`] would remain after an allocation of `size` bytes. It updates [`is_memory_low`].
pub fn has_memory_for(size: usize) -> bool {
    let fits = can_map(size.saturating_add(MEMORY_RESERVE_BYTES));
    IS_MEMORY_LOW.store(!fits && (size == 0 || !can_map(MEMORY_RESERVE_BYTES)), Ordering::Relaxed);
    fits
}

/// Whether the last call of [`has_memory_for`], on any thread, found less than the reserve.
#[inline]
pub fn is_memory_low() -> bool {
    IS_MEMORY_LOW.load(Ordering::Relaxed)
}

fn get_soft_limit(resource: Resource) -> Option<usize> {
    getrlimit(resource).current.and_then(|limit| limit.try_into().ok())
}

/// The limit on the address space of this process (`RLIMIT_AS`), if it has one.
pub fn get_address_space_limit() -> Option<usize> {
    get_soft_limit(Resource::As)
}

/// The least of the limits that the resource limits and the cgroups of this process put on its memory.
pub fn get_memory_limit() -> Option<usize> {
    static CGROUP_LIMIT: OnceLock<Option<usize>> = OnceLock::new();
    let read_limit =
        || find_cgroup_limit(&std::fs::read_to_string("/proc/self/cgroup").ok()?, Path::new("/sys/fs/cgroup"));
    [*CGROUP_LIMIT.get_or_init(read_limit), get_address_space_limit(), get_soft_limit(Resource::Data)]
        .into_iter()
        .flatten()
        .min()
}

/// The least memory limit of the cgroups in `memberships` and of their ancestors, in the hierarchies mounted at `root`.
/// `memberships` has the format of `/proc/self/cgroup`: see cgroups(7).
fn find_cgroup_limit(memberships: &str, root: &Path) -> Option<usize> {
    let read_line_limit = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (hierarchy, file_name) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let read_limit =
            |group| std::fs::read_to_string(hierarchy.join(group).join(file_name)).ok()?.trim().parse::<usize>().ok();
        Path::new(group).ancestors().filter_map(read_limit).min()
    };
    memberships.lines().filter_map(read_line_limit).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cgroup_limit_is_the_least_of_the_group_and_its_ancestors() {
        let root = std::env::temp_dir().join(format!("propfan-cgroups-{}", std::process::id()));
        for (file, text) in [
            ("outer/memory.max", "5000\n"),
            ("outer/inner/memory.max", "max\n"),
            ("other/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "7000\n"),
        ] {
            std::fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            std::fs::write(root.join(file), text).unwrap();
        }
        let limits = ["0::/outer/inner\n", "0::/other\n", "3:cpu:/outer\n4:memory:/hidden/by/namespace\n"]
            .map(|memberships| find_cgroup_limit(memberships, &root));
        std::fs::remove_dir_all(root).unwrap();
        assert_eq!(limits, [Some(5000), None, Some(7000)]);
    }
}
