//! Which of the jobs that use a folder may publish: the one whose attempt has claimed the highest number.
//!
//! - A claim is made by put-if-absent, and counts only if a listing after it shows none higher. The highest is never
//!   deleted, so a lower number that has become free again gains nothing.
//! - A job that has once seen another's newer claim makes no more of its own. There is one exception, since a
//!   store may write a job's claim after that job was killed: a job that has held no claim yet goes above the next
//!   number, if no checkpoint has been begun since it first looked. A rival that is just starting then loses.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::names::{CHECKPOINT, CLAIM, PENDING};
use super::paths::at;
use crate::environment::{Environment, Storage};
use crate::lock;

pub(super) struct Claim {
    storage: Arc<dyn Storage>,
    dir: PathBuf,
    /// What this job's claims hold.
    token: Vec<u8>,
    standing: Mutex<Standing>,
    is_fenced: AtomicBool,
}

#[derive(Clone, Copy)]
enum Standing {
    New,
    /// With the highest claim and checkpoint when it first looked, and whether another has made the next claim.
    Behind {
        first_claim: u64,
        first_checkpoint: Option<u64>,
        has_lost_one: bool,
    },
    Holds(u64),
}

/// The number of the latest checkpoint, published or not.
fn last_begun(names: &[String]) -> Option<u64> {
    names.iter().filter_map(|name| CHECKPOINT.number_in(name).or_else(|| PENDING.number_in(name))).max()
}

impl Claim {
    pub(super) fn new(environment: &Environment, dir: &Path) -> Self {
        Self {
            storage: environment.storage.clone(),
            dir: dir.to_owned(),
            token: format!("{:016x}\n", environment.seed).into_bytes(),
            standing: Mutex::new(Standing::New),
            is_fenced: AtomicBool::new(false),
        }
    }

    /// Why the job cannot go on, if it has found that another has the folder.
    pub(super) fn fencing(&self) -> Option<String> {
        self.is_fenced.load(SeqCst).then(|| self.taken_over())
    }

    fn taken_over(&self) -> String {
        format!(
            "another job has taken over the checkpoint folder {}, so this one commits nothing more; if both are meant \
             to run, give each a folder of its own",
            self.dir.display()
        )
    }

    fn fence<T>(&self) -> Result<T, String> {
        self.is_fenced.store(true, SeqCst);
        Err(self.taken_over())
    }

    pub(super) fn number(&self) -> u64 {
        match *lock(&self.standing) {
            Standing::New => 0,
            Standing::Behind { first_claim, has_lost_one, .. } => first_claim + u64::from(has_lost_one),
            Standing::Holds(number) => number,
        }
    }

    fn is_own(&self, number: u64) -> Result<bool, String> {
        let path = self.dir.join(CLAIM.name(number));
        match self.storage.get(&path, None) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            content => Ok(at(&path, content)? == self.token),
        }
    }

    /// The names in the folder, unless another job has taken it since this one first looked.
    pub(super) fn look(&self) -> Result<Vec<String>, String> {
        if let Some(error) = self.fencing() {
            return Err(error);
        }
        let names = at(&self.dir, self.storage.list(&self.dir))?;
        let (standing, highest) = (*lock(&self.standing), CLAIM.numbers_in(&names).pop());
        *lock(&self.standing) = match (standing, highest) {
            (Standing::New, _) => Standing::Behind {
                first_claim: highest.unwrap_or(0),
                first_checkpoint: last_begun(&names),
                has_lost_one: false,
            },
            (_, None) => standing,
            (Standing::Behind { first_claim, .. }, Some(highest)) if highest <= first_claim => standing,
            // The number alone would not do: the folder may have been emptied, or a put that failed may have been made.
            (_, Some(highest)) if self.is_own(highest)? => Standing::Holds(highest),
            (Standing::Behind { first_claim, first_checkpoint, .. }, Some(number))
                if number == first_claim + 1 && last_begun(&names) <= first_checkpoint =>
            {
                Standing::Behind { first_claim, first_checkpoint, has_lost_one: true }
            }
            _ => return self.fence(),
        };
        Ok(names)
    }

    /// Fences every older attempt. Returns the names in the folder after that.
    pub(super) fn make(&self) -> Result<Vec<String>, String> {
        self.look()?;
        loop {
            let number = self.number() + 1;
            let path = self.dir.join(CLAIM.name(number));
            match self.storage.put_if_absent(&path, self.token.clone()) {
                // Whose it is shows below.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => at(&path, made)?,
            }
            let names = self.look()?;
            // At most once, as only one number can be lost without being fenced.
            let is_behind = matches!(*lock(&self.standing), Standing::Behind { .. });
            let has_lost = is_behind && self.number() == number;
            if !has_lost {
                return self.if_held(names);
            }
        }
    }

    /// The names in the folder, if it is still this job's.
    pub(super) fn check(&self) -> Result<Vec<String>, String> {
        self.if_held(self.look()?)
    }

    fn if_held(&self, names: Vec<String>) -> Result<Vec<String>, String> {
        match *lock(&self.standing) {
            Standing::Holds(number) if names.contains(&CLAIM.name(number)) => Ok(names),
            _ => Err(format!("{} was removed or emptied while the job ran", self.dir.display())),
        }
    }
}
