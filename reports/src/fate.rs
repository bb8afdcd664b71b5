//! What became of a call in a story.

use crate::data::StoryLine;

/// What became of a call that did not simply land.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fate {
    /// None of it reached the disk.
    Lost,
    /// Only some of it reached the disk.
    PartlyLost,
    /// It was made to fail, or cut short.
    Injected,
}

impl Fate {
    const ALL: [Self; 3] = [Self::Lost, Self::PartlyLost, Self::Injected];

    /// Its name in reports, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::PartlyLost => "partly lost",
            Self::Injected => "injected",
        }
    }
}

impl StoryLine {
    /// Such as `thread 2`, or nothing.
    pub(crate) fn thread_in_words(&self) -> String {
        self.thread.map(|thread| format!("thread {thread}")).unwrap_or_default()
    }

    /// What became of the call. `None` if all of it landed, or if a later version wrote a fate that this one lacks.
    pub fn fate(&self) -> Option<Fate> {
        Fate::ALL.into_iter().find(|fate| fate.name() == self.fate)
    }

    /// What became of the call, as exactly as it is known.
    pub(crate) fn outcome(&self) -> String {
        if self.lost.is_empty() { self.fate.clone() } else { format!("{} lost", self.lost) }
    }

    /// Sets what became of the call. `None` means that all of it landed.
    pub fn set_fate(&mut self, fate: Option<Fate>) {
        fate.map_or("", Fate::name).clone_into(&mut self.fate);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fate_is_stored_as_its_name() {
        assert_eq!(Fate::ALL.map(Fate::name), ["lost", "partly lost", "injected"]);
        let mut line = StoryLine { fate: "almost lost".into(), ..StoryLine::default() };
        assert_eq!(line.fate(), None);
        for fate in Fate::ALL.map(Some).into_iter().chain([None]) {
            line.set_fate(fate);
            assert_eq!((line.fate(), line.fate.is_empty()), (fate, fate.is_none()));
        }
    }
}
