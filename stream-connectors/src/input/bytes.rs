//! Input before it is cut into lines.

/// Raw or decoded input. Where more may come later, a read fails with `WouldBlock`.
pub(super) type Bytes = Box<dyn std::io::Read + Send>;

/// The most that one read asks for. It bounds a batch in bytes.
pub(super) const CHUNK: usize = 128 * 1024;
