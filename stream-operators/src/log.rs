//! What a job says to its user. It goes to `tracing`, or to standard error in a program that has no subscriber.

use std::io::Write;
use std::sync::{Arc, PoisonError, RwLock};

use tracing::subscriber::NoSubscriber;

/// Runs what writes a line, with the terminal cleared for it.
pub type MakeRoom = Arc<dyn Fn(&dyn Fn()) + Send + Sync>;

static MAKE_ROOM: RwLock<Option<MakeRoom>> = RwLock::new(None);

/// Says that something may be wrong.
pub fn warn(text: &str) {
    let text = printable(text);
    say(|| tracing::warn!(target: "stream_dsl", "{text}"), &format!("warning: {text}\n"));
}

/// Says something that the user should know, though nothing is wrong.
pub fn tell(text: &str) {
    let text = printable(text);
    say(|| tracing::info!(target: "stream_dsl", "{text}"), &format!("{text}\n"));
}

/// Notes a routine event, for a subscriber that asks for those.
pub fn detail(text: &str) {
    say(|| tracing::debug!(target: "stream_dsl", "{}", printable(text)), "");
}

/// Escapes all control characters but the line feed. A terminal would obey those in a file's name or content.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && character != '\n' {
            shown.extend(character.escape_debug());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Whether the program has a subscriber for this thread. Its filter then decides what is shown.
pub fn has_subscriber() -> bool {
    tracing::dispatcher::get_default(|dispatch| !dispatch.is::<NoSubscriber>())
}

/// Has `run` log to this thread's subscriber, on whichever thread it is called.
pub fn with_own_subscriber<T>(run: impl FnOnce() -> T + Send) -> impl FnOnce() -> T + Send {
    let dispatch = has_subscriber().then(|| tracing::dispatcher::get_default(Clone::clone));
    move || match dispatch {
        Some(dispatch) => tracing::dispatcher::with_default(&dispatch, run),
        None => run(),
    }
}

/// Sets what takes a progress bar out of the way of each line.
pub fn make_room_with(make_room: Option<MakeRoom>) {
    *MAKE_ROOM.write().unwrap_or_else(PoisonError::into_inner) = make_room;
}

fn say(event: impl Fn(), line: &str) {
    // Unlike `eprint!` this does not panic on a closed pipe, and there is nowhere left to report that.
    let write = || if has_subscriber() { event() } else { drop(std::io::stderr().write_all(line.as_bytes())) };
    let make_room = MAKE_ROOM.read().unwrap_or_else(PoisonError::into_inner).clone();
    make_room.map_or_else(write, |make_room| make_room(&write));
}
