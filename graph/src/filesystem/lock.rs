//! Locks between processes. The system lets go of one when its process ends, however that happens.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::path::Path;

/// On a file system without locks it holds nothing. Files are still written atomically there.
pub(crate) struct FileLock(File);

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)
}

impl FileLock {
    pub fn shared(path: &Path) -> io::Result<Self> {
        let file = open(path)?;
        file.lock_shared().ok();
        Ok(Self(file))
    }

    pub fn exclusive(path: &Path) -> io::Result<Self> {
        let file = open(path)?;
        file.lock().ok();
        Ok(Self(file))
    }

    pub fn is_taken(path: &Path) -> bool {
        let try_out = |file: File| match file.try_lock() {
            Err(TryLockError::WouldBlock) => true,
            _ => {
                drop(Self(file));
                false
            }
        };
        OpenOptions::new().read(true).write(true).open(path).or_else(|_| File::open(path)).is_ok_and(try_out)
    }
}

impl Drop for FileLock {
    /// Closing is not enough while a child process that is just starting has a copy of the file.
    fn drop(&mut self) {
        self.0.unlock().ok();
    }
}
