//! A heap that does not outgrow the memory: past a budget, large blocks are backed by files.
//!
//! Solvers keep a few values for each sample, which for a flight line add up to gigabytes. The
//! system can write a file's pages out when it needs the room, and counts them against no limit on
//! the heap. The files have no name, so they go with the process however it ends.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use conefit::nnls::pass::lock;
use memmap2::MmapMut;

/// Smaller blocks always come from the system, so the bookkeeping here cannot call itself.
const LARGE: usize = 1 << 22;
/// Just under the most that glibc adapts to.
const KEPT: usize = 31 << 20;
/// Every mapping is aligned to at least this.
const PAGE: usize = 4096;

/// The bytes in large blocks from the system.
static TAKEN: AtomicUsize = AtomicUsize::new(0);
static OVERFLOW: Mutex<Option<Overflow>> = Mutex::new(None);
static MAPPED: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());

/// The allocator for a program that calls [`run`](crate::run), as its `#[global_allocator]`.
///
/// While a command runs on Linux, large blocks beyond half of the memory that the process may have
/// go to temporary files beside its results. Otherwise this is the system's allocator.
pub struct Heap;

struct Overflow {
    budget: usize,
    folder: PathBuf,
}

/// Lets the heap overflow into files for as long as it lives.
pub(crate) struct Permit;

impl Permit {
    /// The files go on the disk of `results`, which need not exist yet.
    pub(crate) fn near(results: &Path) -> Self {
        // glibc keeps freed memory up to twice the largest block that it has seen freed (mallopt(3)).
        // Without this one, a solver would fault its temporaries in anew at every step.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(KEPT)));
        let folder = results.ancestors().find(|path| path.is_dir()).unwrap_or(Path::new("."));
        *lock(&OVERFLOW) =
            system::memory().map(|bytes| Overflow { budget: bytes / 2, folder: folder.to_owned() });
        Self
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        *lock(&OVERFLOW) = None;
    }
}

impl Heap {
    /// A large block: zeros in a file if the budget is spent, and otherwise that of `take`.
    fn large(layout: Layout, take: impl FnOnce() -> *mut u8) -> *mut u8 {
        let size = layout.size();
        let mapped = match &*lock(&OVERFLOW) {
            Some(Overflow { budget, folder })
                if TAKEN.load(Relaxed).saturating_add(size) > *budget && layout.align() <= PAGE =>
            {
                system::map(folder, size)
            }
            _ => None,
        };
        if let Some(mut mapped) = mapped {
            let block = mapped.as_mut_ptr();
            lock(&MAPPED).push(mapped);
            return block;
        }
        let block = take();
        TAKEN.fetch_add(if block.is_null() { 0 } else { size }, Relaxed);
        block
    }
}

// SAFETY: a block is the system's, or a mapping of its own that is long and aligned enough and
// stays in `MAPPED` until it is freed. Nothing here unwinds.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's layout is passed on.
        let take = || unsafe { System.alloc(layout) };
        if layout.size() < LARGE { take() } else { Self::large(layout, take) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's layout is passed on.
        let take = || unsafe { System.alloc_zeroed(layout) };
        if layout.size() < LARGE { take() } else { Self::large(layout, take) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if layout.size() >= LARGE {
            let mut all = lock(&MAPPED);
            if let Some(at) = all.iter().position(|mapped| mapped.as_ptr() == block) {
                let mapped = all.swap_remove(at);
                drop(all);
                return drop(mapped);
            }
            TAKEN.fetch_sub(layout.size(), Relaxed);
        }
        // SAFETY: the block is not a mapping, so it is the system's.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let counted = |size: usize| if size < LARGE { 0 } else { size };
        let stays = layout.size().max(size) < LARGE || {
            let wanted = TAKEN.load(Relaxed).saturating_add(size);
            let fits = lock(&OVERFLOW).as_ref().is_none_or(|it| wanted <= it.budget);
            fits && !lock(&MAPPED).iter().any(|mapped| mapped.as_ptr() == block)
        };
        // SAFETY: the caller vouches for the block and the size. Only the system's own block goes
        // back to it, and a copy covers no more than either block.
        unsafe {
            if stays {
                let moved = System.realloc(block, layout, size);
                if !moved.is_null() && counted(size) != counted(layout.size()) {
                    TAKEN.fetch_add(counted(size).wrapping_sub(counted(layout.size())), Relaxed);
                }
                return moved;
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                block.copy_to_nonoverlapping(moved, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::path::Path;

    use memmap2::MmapMut;
    use rustix::fs::{FallocateFlags, fallocate, fstatvfs};
    use rustix::process::{Resource, getrlimit};

    /// The least of the machine's memory and the limits on the heap and on the control groups.
    pub(super) fn memory() -> Option<usize> {
        let (machine, read) =
            (rustix::system::sysinfo(), |path: &Path| std::fs::read_to_string(path).ok());
        let own = read(Path::new("/proc/self/cgroup")).unwrap_or_default();
        let groups = own.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
        let files = groups.flat_map(|(kind, group)| {
            let name = if kind.is_empty() { "memory.max" } else { "memory.limit_in_bytes" };
            Path::new(group)
                .ancestors()
                .map(move |group| Path::new("/sys/fs/cgroup").join(kind).join(group).join(name))
        });
        let limits = files.filter_map(|file| read(&file)?.trim().parse::<u64>().ok());
        let least =
            limits.chain(getrlimit(Resource::Data).current).min().and_then(|it| it.try_into().ok());
        Some(
            (machine.totalram as usize)
                .saturating_mul(machine.mem_unit as usize)
                .min(least.unwrap_or(usize::MAX)),
        )
    }

    /// Zeros in a new file without a name, if they take at most half of the free disk.
    pub(super) fn map(folder: &Path, size: usize) -> Option<MmapMut> {
        let file = tempfile::tempfile_in(folder).ok()?;
        fstatvfs(&file)
            .ok()
            .filter(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) / 2 >= size as u64)?;
        // A page that the disk had no room for would end the process, so the room is reserved.
        match fallocate(&file, FallocateFlags::empty(), 0, size as u64) {
            Err(rustix::io::Errno::OPNOTSUPP) => file.set_len(size as u64).ok()?,
            reserved => reserved.ok()?,
        }
        // SAFETY: the file has no name, so nothing else can change it.
        unsafe { MmapMut::map_mut(&file) }.ok()
    }
}

/// macOS and Windows page a large heap out to a file by themselves.
#[cfg(not(target_os = "linux"))]
mod system {
    pub(super) fn memory() -> Option<usize> {
        None
    }

    pub(super) fn map(_: &std::path::Path, _: usize) -> Option<memmap2::MmapMut> {
        None
    }
}
