//! The `placement` invariant: each object is in exactly one place. A total cannot say this, because one object copied
//! and another lost leave it as it was.

use std::collections::BTreeMap;

/// Checks that each of `objects` is somewhere in `found`, a list of (object, place), and that no object is there twice.
///
/// The harness applies it after every restart to what [`crate::Observation::place`] lists, with the starting tree's
/// objects. Call it yourself to hold other data to the same rule. The error names the first object that breaks it.
///
/// ```
/// let objects = ["key", "lamp"];
/// assert!(lastwrite::each_in_one_place(objects, [("key", "bag"), ("lamp", "chest")]).is_ok());
/// let copied = lastwrite::each_in_one_place(objects, [("key", "bag"), ("key", "chest")]);
/// assert_eq!(copied.unwrap_err(), "key is both in bag and in chest");
/// let lost = lastwrite::each_in_one_place(objects, [("key", "bag")]);
/// assert_eq!(lost.unwrap_err(), "lamp is nowhere");
/// ```
pub fn each_in_one_place<'a>(
    objects: impl IntoIterator<Item = &'a str>,
    found: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<(), String> {
    let mut places = BTreeMap::new();
    for (object, place) in found {
        match places.insert(object, place) {
            Some(other) if other == place => return Err(format!("{object} is in {place} twice")),
            Some(other) => return Err(format!("{object} is both in {other} and in {place}")),
            None => {}
        }
    }
    match objects.into_iter().find(|object| !places.contains_key(object)) {
        Some(lost) => Err(format!("{lost} is nowhere")),
        None => Ok(()),
    }
}
