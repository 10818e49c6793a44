//! Opens a pipe or a device for a thread that must take nothing more from it once its job has stopped.

pub(super) use system::{Claim, open};

#[cfg(target_os = "linux")]
mod system {
    use std::fs::File;
    use std::io::{self, PipeReader, PipeWriter, Read};
    use std::os::fd::AsFd;
    use std::os::unix::fs::FileTypeExt;
    use std::path::Path;
    use std::sync::{Arc, Mutex};

    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::fs::{Mode, OFlags};

    use crate::input::bytes::Bytes;
    use crate::lock;

    /// The input ends when this is dropped.
    pub struct Claim {
        is_over: Arc<Mutex<bool>>,
        /// Closing it ends the reader's wait.
        _alarm: PipeWriter,
    }

    impl Drop for Claim {
        fn drop(&mut self) {
            *lock(&self.is_over) = true;
        }
    }

    struct Claimed {
        file: File,
        is_over: Arc<Mutex<bool>>,
        alarm: PipeReader,
    }

    pub fn open(path: &Path) -> io::Result<(Bytes, Claim)> {
        // A socket, as under systemd, cannot be opened by its name.
        let file = if path == Path::new("/dev/stdin") && path.metadata()?.file_type().is_socket() {
            io::stdin().as_fd().try_clone_to_owned()?
        } else {
            rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?
        };
        let (is_over, (alarm, _alarm)) = (Arc::new(Mutex::new(false)), io::pipe()?);
        Ok((Box::new(Claimed { file: file.into(), is_over: is_over.clone(), alarm }), Claim { is_over, _alarm }))
    }

    impl Read for Claimed {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            loop {
                poll(&mut [PollFd::new(&self.file, PollFlags::IN), PollFd::new(&self.alarm, PollFlags::IN)], None)?;
                // Held during the read, so that none comes after the claim has been dropped.
                let is_over = lock(&self.is_over);
                match if *is_over { Ok(0) } else { self.file.read(buffer) } {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    read => return read,
                }
            }
        }
    }
}

/// Other systems cannot wait for a pipe's first writer except by opening it, so the thread stays until its next read.
#[cfg(not(target_os = "linux"))]
mod system {
    use std::fs::File;
    use std::io::{self, Read};
    use std::path::{Path, PathBuf};

    use crate::input::bytes::Bytes;

    pub struct Claim;

    struct OpenedLate(PathBuf, Option<File>);

    pub fn open(path: &Path) -> io::Result<(Bytes, Claim)> {
        Ok((Box::new(OpenedLate(path.to_owned(), None)), Claim))
    }

    impl Read for OpenedLate {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            match &mut self.1 {
                Some(file) => file.read(buffer),
                None => self.1.insert(File::open(&self.0)?).read(buffer),
            }
        }
    }
}
