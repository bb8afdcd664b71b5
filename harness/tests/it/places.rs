//! The `placement` invariant.

use crate::check::{Check, check};

/// Two rooms, each a file that lists its objects.
fn rooms() -> Check {
    let places = "for room in hall attic; do for object in $(cat $room); do echo PLACE $object $room; done; done";
    let recover = format!("echo HAVE; echo TOTAL objects $(cat hall attic | wc -w); {places}");
    check("kill").setup("save hall key; save attic lamp").recover(&recover)
}

#[test]
fn one_copy_and_one_loss_keep_the_total_but_break_placement() {
    rooms().run("save attic key").breaks(&["placement"]).says("key is both in attic and in hall");
}

#[test]
fn an_object_must_not_vanish_or_be_listed_twice() {
    rooms().run("save hall map").breaks(&["placement"]).says("key is nowhere");
    rooms().with(&["--allow", "conservation"]).run("save hall 'key key'").says("key is in hall twice");
}

#[test]
fn objects_may_move_and_new_ones_may_come() {
    let one_file = check("kill,posix").setup("save world 'PLACE key hall'").recover("cat world");
    one_file.run("save world 'PLACE key the attic\nPLACE lamp hall'").passes();
}
