//! A solver's part of a checkpoint.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Error;

/// Appends a state, as it was when this was made, to a checkpoint's bytes. It may have to wait for a device.
pub type PendingState = Box<dyn FnOnce(Vec<u8>) -> Result<Vec<u8>, Error> + Send>;

/// For a state that is at hand.
pub fn saved(state: impl Serialize + Send + 'static) -> PendingState {
    saved_later(|| Ok(state))
}

/// For a state that another thread will `collect`.
pub fn saved_later<T: Serialize>(
    collect: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> PendingState {
    Box::new(|bytes| Ok(postcard::to_extend(&collect()?, bytes).expect("solver state holds only plain data")))
}

/// The state that [`saved`] wrote.
pub fn restored<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    match postcard::take_from_bytes(bytes) {
        Ok((state, [])) => Ok(state),
        _ => Err(Error::ForeignCheckpoint),
    }
}
