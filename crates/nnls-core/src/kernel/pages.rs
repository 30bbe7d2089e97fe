//! Large buffers of zeros.

use bytemuck::Pod;

/// A vector of zeros, or `None` if there is not enough memory.
///
/// On Linux a large buffer asks for huge pages: faulting in small ones takes several times as long
/// as filling them.
pub fn zeroed<T: Pod>(length: usize) -> Option<Vec<T>> {
    let buffer = bytemuck::allocation::try_zeroed_vec::<T>(length).ok()?;
    #[cfg(target_os = "linux")]
    {
        const HUGE: usize = 2 << 20;
        let range = buffer.as_ptr_range();
        let (start, end) =
            (range.start.addr().next_multiple_of(HUGE), range.end.addr() / HUGE * HUGE);
        if end > start {
            // SAFETY: the range lies in the buffer, and the advice changes none of its contents.
            unsafe {
                libc::madvise(
                    range.start.with_addr(start).cast_mut().cast(),
                    end - start,
                    libc::MADV_HUGEPAGE,
                )
            };
        }
    }
    Some(buffer)
}
