//! Where a path really leads.

use std::io;
use std::path::{Component, Path, PathBuf};

/// Linux also gives up after this many symbolic links.
const MAX_LINKS: usize = 40;

/// The absolute path, with no link or `..` left in it. It need not exist, and a link may lead to a file that does not.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let mut links_left = MAX_LINKS;
    follow(PathBuf::new(), &std::path::absolute(Path::new(".").join(path))?, &mut links_left)
}

/// Walks `path` from the real folder `reached`.
fn follow(mut reached: PathBuf, path: &Path, links_left: &mut usize) -> io::Result<PathBuf> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = reached.pop(),
            Component::Prefix(_) | Component::RootDir => reached.push(part),
            Component::Normal(name) => {
                let next = reached.join(name);
                reached = match (next.canonicalize(), next.read_link()) {
                    (Ok(existing), _) => existing,
                    (Err(_), Ok(target)) => {
                        *links_left = links_left
                            .checked_sub(1)
                            .ok_or_else(|| io::Error::other("its links go round in a circle"))?;
                        follow(reached, &target, links_left)?
                    }
                    (Err(_), Err(_)) => next,
                };
            }
        }
    }
    Ok(reached)
}
