//! Bytes that have arrived and are not yet used up.

#[derive(Default)]
pub(super) struct Unread {
    bytes: Vec<u8>,
    start: usize,
    end: usize,
}

impl Unread {
    pub(super) fn get(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    pub(super) fn consume(&mut self, count: usize) {
        self.start += count;
        if self.start == self.end {
            (self.start, self.end) = (0, 0);
        }
    }

    /// Gives `write` room for at least so many bytes. It says how many it has written.
    pub(super) fn add<E>(&mut self, room: usize, write: impl FnOnce(&mut [u8]) -> Result<usize, E>) -> Result<(), E> {
        if self.bytes.len() - self.end < room {
            if self.start > 0 {
                self.bytes.copy_within(self.start..self.end, 0);
                (self.start, self.end) = (0, self.end - self.start);
            }
            // With room to spare, or every call would have to move the rest of a message.
            self.bytes.resize(self.bytes.len().max(self.end + 4 * room), 0);
        }
        self.end += write(&mut self.bytes[self.end..])?;
        Ok(())
    }
}
