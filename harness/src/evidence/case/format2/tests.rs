//! Format 2 against stored bytes, and against types that have grown.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Error;
use super::read::from_bytes;
use super::write::to_bytes;
use crate::evidence::Case;

fn stored(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(name)).unwrap()
}

/// The two files hold the same case, and format 1's tests say what it is. Never write this one again.
#[test]
fn every_variant_and_field_keeps_its_meaning() {
    let today = |name| to_bytes(&Case::decode(&stored(name)).unwrap().evidence).unwrap();
    assert_eq!(today("format-2/every-variant.case"), today("format-1/every-variant.case"));
}

#[test]
fn each_kind_of_value_comes_back() {
    type All = ((u8, u8), [i64; 3], (u128, i128), f64, char, Option<Option<()>>, BTreeMap<u8, Vec<u8>>, Vec<Vec<u8>>);
    let lists = vec![vec![], vec![4, 4, 12]];
    let all: All = (
        (4, 200),
        [i64::MIN, -1, i64::MAX],
        (u128::MAX, i128::MIN),
        -0.5,
        'é',
        Some(None),
        [(4, vec![4])].into(),
        lists,
    );
    assert_eq!(from_bytes::<All>(&to_bytes(&all).unwrap()).unwrap(), all);
}

#[test]
fn a_type_may_grow_and_an_older_release_says_what_it_does_not_know() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Old {
        Write { offset: u32, whole: bool },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum New {
        Close,
        Write {
            whole: Option<bool>,
            #[serde(default)]
            thread: u32,
            offset: u64,
        },
    }
    let grown = New::Write { whole: Some(true), thread: 0, offset: 7 };
    assert_eq!(from_bytes::<New>(&to_bytes(&Old::Write { offset: 7, whole: true }).unwrap()).unwrap(), grown);
    let unknown = |new: &New| match from_bytes::<Old>(&to_bytes(new).unwrap()) {
        Err(Error::Unknown(name)) => name,
        other => panic!("{other:?}"),
    };
    assert_eq!(unknown(&New::Close), "Close");

    #[derive(Serialize)]
    enum Wider {
        Write { offset: u32, whole: bool, thread: u32 },
    }
    let wider = to_bytes(&Wider::Write { offset: 7, whole: true, thread: 1 }).unwrap();
    assert!(matches!(from_bytes::<Old>(&wider), Err(Error::Unknown(name)) if name == "thread"));
}

#[test]
fn bytes_stay_bytes_and_a_name_is_stored_once() {
    #[derive(Clone, Serialize)]
    struct Page {
        a_field_with_a_long_name: Vec<u8>,
    }
    let pages = vec![Page { a_field_with_a_long_name: vec![0xff; 4096] }; 100];
    assert!(to_bytes(&pages).unwrap().len() < 100 * (4096 + 8));
}
