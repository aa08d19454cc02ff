//! How a double ends when it refuses.

use std::error::Error;
use std::process::ExitCode;

pub type Result<T = ()> = std::result::Result<T, Failure>;

pub struct Failure {
    /// For stderr, worded as the real tool words it.
    pub message: String,
    pub status: u8,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        let message = message.into();
        Self { message, status: 1 }
    }

    /// For when the cause has been printed already.
    pub fn silent() -> Self {
        Self::new("")
    }

    pub fn report(self) -> ExitCode {
        if !self.message.is_empty() {
            eprintln!("{}", self.message);
        }
        self.status.into()
    }
}

/// Trouble that imitates no tool says that it is ours.
impl<E: Error> From<E> for Failure {
    #[track_caller]
    fn from(error: E) -> Self {
        let place = std::panic::Location::caller();
        Self::new(format!("doubles: {error}, at {place}"))
    }
}

/// Returns a [`Failure`] with this message.
macro_rules! fail {
    ($($message:tt)*) => {
        return Err($crate::failure::Failure::new(format!($($message)*)))
    };
}
pub(crate) use fail;
