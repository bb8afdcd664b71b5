//! Directories that are the user's.

use std::fs::{File, FileTimes};
use std::os::unix::fs::symlink;
use std::time::SystemTime;

use super::*;

#[test]
fn no_symlink_leads_from_the_copy_back_to_the_original() {
    let temp = tempfile::tempdir().unwrap();
    let (from, alias) = (temp.path().join("from"), temp.path().join("alias"));
    fs::create_dir_all(from.join("sub")).unwrap();
    fs::write(from.join("f"), "mine").unwrap();
    symlink(&from, &alias).unwrap();
    symlink(from.join("f"), temp.path().join("detour")).unwrap();
    let links = [
        ("absolute", from.join("f"), PathBuf::from("f")),
        ("sub/up", from.join("f"), "../f".into()),
        ("sub/here", from.join("sub"), ".".into()),
        ("sub/root", from.clone(), "..".into()),
        ("dangling", from.join("sub/not/yet"), "sub/not/yet".into()),
        ("chained", from.join("absolute"), "absolute".into()),
        ("aliased", alias.join("f"), "f".into()),
        ("detoured", temp.path().join("detour"), "f".into()),
        ("out-and-in", "../from/f".into(), "f".into()),
        ("inside", "sub/../f".into(), "sub/../f".into()),
        ("elsewhere", temp.path().join("fromage"), temp.path().join("fromage")),
    ];
    links.iter().for_each(|(link, target, _)| symlink(target, from.join(link)).unwrap());
    let copy = temp.path().join("new/copy");
    write_tree(&read_tree(&alias).unwrap(), &copy).unwrap();
    for (link, target, in_copy) in links {
        assert_eq!(copy.join(link).read_link().unwrap(), in_copy);
        assert_eq!(from.join(link).read_link().unwrap(), target);
    }
}

#[test]
fn reading_changes_nothing_and_skips_pipes() {
    let temp = tempfile::tempdir().unwrap();
    let path = temp.path().join("f");
    fs::write(&path, "mine").unwrap();
    File::open(&path).unwrap().set_times(FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH)).unwrap();
    nix::unistd::mkfifo(&temp.path().join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let tree = read_tree(temp.path()).unwrap();
    assert_eq!((tree.paths(), tree.read("f").unwrap()), (vec!["f".into()], b"mine".to_vec()));
    assert_eq!(path.metadata().unwrap().accessed().unwrap(), SystemTime::UNIX_EPOCH);
}

#[test]
fn an_unreadable_file_is_named_and_left_locked() {
    without_root(|| {
        let scratch = scratch();
        let path = scratch.disk().join("locked");
        fs::write(&path, "mine").unwrap();
        chmod(&path, 0);
        let message = read_tree(scratch.disk()).unwrap_err().to_string();
        assert!(message.contains("\"locked\": Permission denied"), "{message}");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0);
    });
}

#[test]
fn too_much_data_is_refused_before_any_is_read() {
    let temp = tempfile::tempdir().unwrap();
    fs::write(temp.path().join("a"), [1; LARGE]).unwrap();
    fs::hard_link(temp.path().join("a"), temp.path().join("b")).unwrap();
    let measure = |room: u64| {
        let mut size = crate::limits::RECORDED_BYTES - room;
        read::measure(&Dir::open(temp.path()).unwrap(), Path::new(""), &mut HashSet::new(), &mut size)
    };
    assert!(measure(LARGE as u64).is_ok());
    assert!(measure(100).unwrap_err().to_string().contains("limit of 2 GiB"));
}

#[test]
fn a_tree_is_not_written_over_anything() {
    let temp = tempfile::tempdir().unwrap();
    fs::write(temp.path().join("f"), "mine").unwrap();
    assert!(write_tree(&Tree::new(), temp.path()).unwrap_err().to_string().contains("not empty"));
    assert_eq!(fs::read(temp.path().join("f")).unwrap(), b"mine");
}
