//! Why a run could not be done. A violation is never one of these.

/// A run that gave no verdict.
#[derive(Clone, Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// Bad input, a passed limit, or a command that fails with no fault. The text names the cause and the remedy.
    #[error("{0}")]
    Usage(String),
    /// Ctrl-C, or a request to terminate.
    #[error("the run was interrupted")]
    Interrupted,
    /// A bug in lastwrite.
    #[error("a bug in lastwrite: {0}")]
    Bug(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// For `map_err`, where the system refused something that the user can put right, such as a full disk.
    pub(crate) fn cannot<E: std::fmt::Display>(what: impl std::fmt::Display) -> impl FnOnce(E) -> Self {
        move |error| Self::Usage(format!("cannot {what}: {error}"))
    }
}

impl From<lastwrite_recorder::Error> for Error {
    fn from(error: lastwrite_recorder::Error) -> Self {
        match error {
            lastwrite_recorder::Error::Cancelled => Self::Interrupted,
            lastwrite_recorder::Error::Bug(text) => Self::Bug(text),
            other => Self::Usage(other.to_string()),
        }
    }
}
