//! The cache that a team shares. It holds the same checksummed files as the local one.

#[cfg(feature = "remote-cache")]
mod client;
#[cfg(feature = "remote-cache")]
mod s3;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use super::checksum::{checksum, verified};
use super::settings::{self, REMOTE, REMOTE_TIMEOUT, REMOTE_WRITE};
use super::store::{Bucket, LAYOUT};
use super::{Digest, locked};
use crate::diagnostic::Diagnostic;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
/// What a request may take before it counts against the timeout.
const GRACE_PERIOD: Duration = Duration::from_millis(200);
/// How soon a long-lived program tries a failed store again.
const RETRY_AFTER: Duration = Duration::from_secs(600);

/// Stores files by path. An error is a phrase for the user, and never holds a credential.
trait RemoteStore: Send + Sync {
    fn get(&self, path: &str) -> Result<Answer, String>;
    fn put(&self, path: &str, bytes: Vec<u8>) -> Result<(), String>;
}

#[cfg_attr(not(feature = "remote-cache"), expect(dead_code))]
enum Answer {
    Found(Vec<u8>),
    Missing,
    /// S3 also says this of a missing file, to a caller who may not list the bucket.
    Denied,
}

pub(crate) struct Remote {
    address: String,
    writable: bool,
    timeout: Duration,
    store: Arc<dyn RemoteStore>,
    state: Mutex<State>,
}

struct State {
    since: Instant,
    /// The total time by which requests have exceeded `GRACE_PERIOD`.
    waited: Duration,
    given_up: bool,
    refuses_writes: bool,
    denied_a_read: bool,
    /// Whether any request has succeeded, which shows that the credentials are right.
    has_access: bool,
    /// Products that an index names, but that are missing or damaged.
    lost: HashSet<Digest>,
    warnings: Vec<Diagnostic>,
}

impl Remote {
    /// The shared cache that the environment names. Nothing is contacted yet.
    pub(super) fn from_env() -> Result<Option<Self>, String> {
        let Some(address) = settings::text(REMOTE) else {
            return Ok(None);
        };
        let writable = match settings::text(REMOTE_WRITE).as_deref() {
            None | Some("0" | "false") => false,
            Some("1" | "true") => true,
            Some(other) => return Err(format!("{REMOTE_WRITE} is `{other}`, not `0` or `1`")),
        };
        let timeout = settings::text(REMOTE_TIMEOUT).map_or(Ok(DEFAULT_TIMEOUT), |text| {
            (text.parse().ok())
                .filter(|seconds| (0.0..=3600.0).contains(seconds))
                .map(Duration::from_secs_f64)
                .ok_or(format!(
                    "{REMOTE_TIMEOUT} is `{text}`, not 0 to 3600 seconds"
                ))
        })?;
        Ok(Some(Self {
            store: open(&address, writable, timeout + GRACE_PERIOD * 2)?,
            address,
            writable,
            timeout,
            state: Mutex::new(State::new(Vec::new())),
        }))
    }

    /// Safe to show: an address that might hold a credential is refused.
    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn is_writable(&self) -> bool {
        self.writable
    }

    pub(super) fn get(&self, bucket: Bucket, name: Digest) -> Option<Vec<u8>> {
        let path = path(bucket, name);
        let file = match self.request(move |store| store.get(&path))? {
            Ok(Answer::Found(file)) => file,
            Ok(Answer::Missing) => return None,
            Ok(Answer::Denied) => {
                locked(&self.state).denied_a_read = true;
                return None;
            }
            Err(why) => {
                self.give_up(&why);
                return None;
            }
        };
        locked(&self.state).has_access = true;
        let matches_name =
            |content: &Vec<u8>| bucket != Bucket::Products || Digest::of(content) == name;
        let content = verified(name, file).filter(matches_name);
        if content.is_none() {
            self.warn("has a damaged entry", "the entry was ignored");
        }
        content
    }

    pub(super) fn put(&self, bucket: Bucket, name: Digest, content: &[u8]) {
        if locked(&self.state).refuses_writes {
            return;
        }
        let path = path(bucket, name);
        let file = [content, checksum(name, content).as_ref()].concat();
        match self.request(move |store| store.put(&path, file)) {
            Some(Ok(())) => locked(&self.state).has_access = true,
            Some(Err(why)) => {
                locked(&self.state).refuses_writes = true;
                let problem = format!("cannot be written: {why}");
                self.warn(&problem, "what was built is kept on this machine only");
            }
            None => {}
        }
    }

    pub(super) fn note_lost(&self, product: Digest) {
        locked(&self.state).lost.insert(product);
    }

    pub(super) fn has_lost(&self, product: Digest) -> bool {
        locked(&self.state).lost.contains(&product)
    }

    pub(super) fn take_warnings(&self) -> Vec<Diagnostic> {
        let denied_all = {
            let mut state = locked(&self.state);
            std::mem::take(&mut state.denied_a_read) && !state.has_access
        };
        if denied_all {
            self.warn(
                "denied every read; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
                "if they are right, the entries are only missing: S3 tells that to those who have `s3:ListBucket`",
            );
        }
        std::mem::take(&mut locked(&self.state).warnings)
    }

    /// Runs a request on another thread, which is abandoned if the server or mount never answers.
    fn request<T: Send + 'static>(
        &self,
        ask: impl FnOnce(&dyn RemoteStore) -> T + Send + 'static,
    ) -> Option<T> {
        let time_left = locked(&self.state).time_left(self.timeout)?;
        let (store, (sender, receiver)) = (Arc::clone(&self.store), mpsc::channel());
        let start = Instant::now();
        let silently = move || {
            // The HTTP libraries log what servers say, which may echo credentials.
            let _quiet = tracing::subscriber::set_default(tracing::subscriber::NoSubscriber::new());
            _ = sender.send(ask(&*store));
        };
        thread::Builder::new().spawn(silently).ok()?;
        let answer = receiver.recv_timeout(time_left + GRACE_PERIOD);
        locked(&self.state).waited += start.elapsed().saturating_sub(GRACE_PERIOD);
        match answer {
            Ok(answer) => return Some(answer),
            Err(mpsc::RecvTimeoutError::Disconnected) => self.give_up("the request failed"),
            Err(mpsc::RecvTimeoutError::Timeout) => self.give_up(&format!(
                "it is too slow for the {:?} that {REMOTE_TIMEOUT} allows",
                self.timeout
            )),
        }
        None
    }

    fn give_up(&self, why: &str) {
        if !std::mem::replace(&mut locked(&self.state).given_up, true) {
            let problem = format!("cannot be used: {why}");
            self.warn(&problem, "the build went on without it");
        }
    }

    fn warn(&self, problem: &str, effect: &str) {
        let message = format!("the shared cache `{}` {problem}", self.address);
        let warning = Diagnostic::warning(message).note(effect);
        let warnings = &mut locked(&self.state).warnings;
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
}

impl State {
    fn new(warnings: Vec<Diagnostic>) -> Self {
        Self {
            since: Instant::now(),
            waited: Duration::ZERO,
            given_up: false,
            refuses_writes: false,
            denied_a_read: false,
            has_access: false,
            lost: HashSet::new(),
            warnings,
        }
    }

    /// What is left of `timeout`, unless the store has been given up.
    fn time_left(&mut self, timeout: Duration) -> Option<Duration> {
        if self.since.elapsed() > RETRY_AFTER + timeout {
            *self = Self::new(std::mem::take(&mut self.warnings));
        }
        (!self.given_up).then(|| timeout.saturating_sub(self.waited))
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Remote").field(&self.address).finish()
    }
}

fn path(bucket: Bucket, name: Digest) -> String {
    format!("{LAYOUT}/{}/{name}", bucket.name())
}

#[cfg(feature = "remote-cache")]
use client::open;

#[cfg(not(feature = "remote-cache"))]
fn open(
    _address: &str,
    _writable: bool,
    _timeout: Duration,
) -> Result<Arc<dyn RemoteStore>, String> {
    Err("npu-build was compiled without its `remote-cache` feature".into())
}
