//! Stands between two processes on loopback, keeps what passes, and can spoil one frame.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use crate::support::wait_until;

/// The sizes of what each end sends first: its message of the handshake, and its claim.
pub const GREETINGS: [usize; 2] = [48, 80];

/// In the order in which a caller opens them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Connection {
    Control,
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harm {
    /// Flips a bit of the byte at this place, counted round the frame.
    Change(usize),
    Repeat,
    LeaveOut,
    /// Leaves the last byte out.
    Shorten,
    /// Closes the connection, in good order, between two frames.
    Close,
    /// Passes nothing more on, and keeps the connection open.
    Swallow,
    /// Sends only a length that promises the longest frame.
    Promise,
}

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub connection: Connection,
    pub from_caller: bool,
    /// The greetings count as frames 0 and 1.
    pub frame: usize,
    pub harm: Harm,
}

#[derive(Default)]
pub struct Proxy {
    fault: Option<Fault>,
    pub has_struck: AtomicBool,
    /// By connection, and then from the one who was called and from the caller.
    pub seen: Mutex<Vec<[Vec<u8>; 2]>>,
}

impl Proxy {
    pub fn start(at: &str, target: &str, fault: Option<Fault>) -> Arc<Self> {
        let proxy = Arc::new(Self { fault, ..Self::default() });
        let (listener, target, own) = (TcpListener::bind(at).unwrap(), target.to_owned(), proxy.clone());
        std::thread::spawn(move || {
            wait_until(|| TcpStream::connect(&target).is_ok());
            for (number, caller) in listener.incoming().map(Result::unwrap).enumerate() {
                own.seen.lock().unwrap().push(Default::default());
                let Ok(called) = TcpStream::connect(&target) else { continue };
                for (from, to, from_caller) in [(&caller, &called, true), (&called, &caller, false)] {
                    let (from, to, proxy) = (from.try_clone().unwrap(), to.try_clone().unwrap(), own.clone());
                    std::thread::spawn(move || {
                        let _ = proxy.pass(&from, &to, number, from_caller);
                        let _ = to.shutdown(Shutdown::Write);
                    });
                }
            }
        });
        proxy
    }

    fn pass(&self, mut from: &TcpStream, mut to: &TcpStream, number: usize, from_caller: bool) -> io::Result<()> {
        to.set_nodelay(true)?;
        if let Some(fault) = self.fault.filter(|it| it.connection as usize == number && it.from_caller == from_caller) {
            (0..fault.frame).try_for_each(|index| to.write_all(&read_frame(from, index)?))?;
            let mut frame = read_frame(from, fault.frame)?;
            let length = frame.len();
            self.has_struck.store(true, SeqCst);
            match fault.harm {
                Harm::Change(at) => frame[at % length] ^= 4,
                Harm::Repeat => frame.extend_from_within(..),
                Harm::LeaveOut => frame.clear(),
                Harm::Shorten => frame.truncate(length - 1),
                Harm::Close => return Ok(()),
                Harm::Swallow => return io::copy(&mut from, &mut io::sink()).map(drop),
                Harm::Promise => frame = vec![0xff; 2],
            }
            to.write_all(&frame)?;
        }
        let mut buffer = vec![0; 1 << 16];
        while let count @ 1.. = from.read(&mut buffer)? {
            self.seen.lock().unwrap()[number][usize::from(from_caller)].extend(&buffer[..count]);
            to.write_all(&buffer[..count])?;
        }
        Ok(())
    }
}

fn read_frame(mut from: &TcpStream, index: usize) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; GREETINGS.get(index).copied().unwrap_or(2)];
    from.read_exact(&mut frame)?;
    if let [high, low] = frame[..] {
        frame.resize(2 + usize::from(u16::from_be_bytes([high, low])), 0);
        from.read_exact(&mut frame[2..])?;
    }
    Ok(frame)
}
