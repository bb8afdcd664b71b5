//! The states that a crash can leave.
#![allow(unused, missing_docs)]

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use crate::look::Look;
use crate::trace::Trace;
use crate::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Model {
    Kill,
    Ext4,
    Posix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Switches {
    pub garbage: Option<u64>,
    pub sector_bytes: u32,
}

impl Default for Switches {
    fn default() -> Self {
        Self { garbage: None, sector_bytes: 512 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Crash {
    pub point: usize,
    landed: Vec<u64>,
}

#[derive(Clone, Debug)]
pub struct Sample {
    pub tree: Tree,
    pub crashes: Vec<Crash>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Lost,
    Partial,
}

#[derive(Default)]
pub struct Memo(());

impl Memo {
    pub fn get(&self, tree: &Tree) -> Option<usize> {
        todo!()
    }
    pub fn insert(&mut self, tree: &Tree, looks: &[Look], id: usize) {
        todo!()
    }
}

pub fn makes_atoms(trace: &Trace) -> bool {
    todo!()
}

pub struct Crashes<'t>(&'t Trace);

impl<'t> Crashes<'t> {
    pub fn new(trace: &'t Trace, model: Model, switches: Switches) -> Self {
        todo!()
    }
    pub fn points(&self) -> &[usize] {
        todo!()
    }
    pub fn each<B>(&self, from: usize, visit: impl FnMut(&Crash, &Tree) -> ControlFlow<B>) -> ControlFlow<B> {
        todo!()
    }
    pub fn each_seen<B>(
        &self,
        from: usize,
        memo: &mut Memo,
        recover: impl FnMut(&Tree) -> ControlFlow<B, (usize, Vec<Look>)>,
        visit: impl FnMut(&Crash, usize) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        todo!()
    }
    pub fn sample(&self, from: usize, seed: u64, budget: usize) -> Vec<Sample> {
        todo!()
    }
    pub fn tree(&self, crash: &Crash) -> Option<Tree> {
        todo!()
    }
    pub fn fates(&self, crash: &Crash) -> Vec<(usize, Fate)> {
        todo!()
    }
    pub fn everything(&self, point: usize) -> Crash {
        todo!()
    }
    pub fn only_forced(&self, point: usize) -> Crash {
        todo!()
    }
    pub fn trees(&self, crashes: &[Crash]) -> Vec<Tree> {
        todo!()
    }
    pub fn minimise(&self, crash: &Crash, still_fails: impl FnMut(&Crash, &Tree) -> bool) -> Crash {
        todo!()
    }
}
