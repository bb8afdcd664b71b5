//! Symlinks of the user's that, copied as they are, would lead from the copy back to the original.

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

/// For a link at `root/link` that leaves `root` or is absolute, yet ends inside `root`: a target that stays inside.
pub(super) fn within_copy(root: &Path, link: &Path, target: &[u8]) -> Option<Vec<u8>> {
    let (folder, target) = (link.parent()?, Path::new(OsStr::from_bytes(target)));
    let stays = target.components().try_fold(folder.components().count(), |depth, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    });
    if stays.is_some() {
        return None;
    }
    let path = root.join(folder).join(target);
    // A link to another link inside should remain one, so the last name is followed only if need be.
    let unfollowed = path.parent().zip(path.file_name()).and_then(|(parent, name)| Some(resolve(parent)?.join(name)));
    let end = unfollowed.filter(|end| end.starts_with(root)).or_else(|| resolve(&path))?;
    let end = end.strip_prefix(root).ok()?;
    let shared = folder.iter().zip(end).take_while(|(ours, theirs)| ours == theirs).count();
    let up = folder.iter().skip(shared).map(|_| OsStr::new(".."));
    let relative: PathBuf = up.chain(end.iter().skip(shared)).collect();
    Some(if relative.as_os_str().is_empty() { b".".to_vec() } else { relative.into_os_string().into_vec() })
}

/// The canonical form of as much of a path as exists, and then the rest.
fn resolve(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)))
}
