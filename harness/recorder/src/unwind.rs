//! The source line at which a stopped thread's own code made a call. Without debug information there is none.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use faultfs::engine::{Event, Op, Site};
use framehop::{CacheNative, ExplicitModuleSectionInfo, MayAllocateDuringUnwind, Module, Unwinder, UnwinderNative};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSegment, ReadCache};

use crate::kernel::Tracee;

const MOST_FRAMES: usize = 64;
/// Parts of the path of a source or a library that is the toolchain's, the system's or a dependency's.
const NOT_OWN: [&str; 10] = [
    "/rustc/",
    "/rustlib/",
    "/rust/deps/",
    "/registry/src/",
    "/git/checkouts/",
    "/vendor/",
    "/pkg/mod/",
    "/usr/include/",
    "/usr/lib/",
    "/usr/src/debug/",
];

/// Collects stacks while a program runs, and turns them into lines once it has ended.
#[derive(Default)]
pub(crate) struct Stacks {
    wanted: BTreeSet<usize>,
    events_seen: usize,
    images: HashMap<PathBuf, Option<Image>>,
    /// For each event, its frames from the innermost, each a file and an address as that file counts them.
    frames: BTreeMap<usize, Vec<(PathBuf, u64)>>,
}

/// What unwinding needs of an executable or a library.
struct Image {
    first_address: u64,
    sections: ExplicitModuleSectionInfo<std::sync::Arc<[u8]>>,
}

impl Stacks {
    /// For the events at these indexes.
    pub(crate) fn new(wanted: BTreeSet<usize>) -> Self {
        Self { wanted, ..Self::default() }
    }

    /// Takes the events since the last look to be those of the call at which a thread is stopped. In the finished
    /// trace their indexes will be higher by some number from `least` to `most`.
    pub(crate) fn look(&mut self, tracee: Tracee, events: &[Event], (least, most): (usize, usize)) {
        let new = std::mem::replace(&mut self.events_seen, events.len())..events.len();
        // A store to a mapping is only noticed during some later call.
        let is_own = |event: &usize| !matches!(events[*event].op, Op::Write { mapped: true, .. });
        let is_wanted = |event: &usize| self.wanted.range(event + least..=event + most).next().is_some();
        for event in new.filter(is_wanted).filter(is_own).collect::<Vec<_>>() {
            let frames = self.unwind(tracee).unwrap_or_default();
            self.frames.insert(event, frames);
        }
    }

    fn unwind(&mut self, tracee: Tracee) -> Option<Vec<(PathBuf, u64)>> {
        let regions = tracee.regions();
        let mut unwinder = UnwinderNative::<_, MayAllocateDuringUnwind>::new();
        let mut loaded = Vec::new();
        for first in regions.iter().filter(|region| region.offset == 0 && !region.shared && region.path.is_absolute()) {
            let path = &first.path;
            let Some(image) = self.images.entry(path.clone()).or_insert_with(|| Image::read(path)) else { continue };
            let range =
                first.start..regions.iter().filter(|region| region.path == *path).map(|region| region.end).max()?;
            unwinder.add_module(Module::new(String::new(), range.clone(), first.start, image.sections.clone()));
            loaded.push((range, path, image.first_address));
        }
        let (counter, registers) = tracee.frame()?;
        let mut cache = CacheNative::<MayAllocateDuringUnwind>::new();
        let mut read = |address| tracee.words(address, 1).map(|words| words[0]).map_err(drop);
        let mut stack = unwinder.iter_frames(counter, registers, &mut cache, &mut read);
        let addresses = std::iter::from_fn(|| stack.next().ok().flatten())
            .take(MOST_FRAMES)
            .map(|frame| frame.address_for_lookup());
        let in_file = |address| {
            let (range, path, first_address) = loaded.iter().find(|(range, ..)| range.contains(&address))?;
            Some(((*path).clone(), address - range.start + first_address))
        };
        Some(addresses.map_while(in_file).collect())
    }

    /// Gives each wanted event the first line of its stack that is in the program's own code.
    pub(crate) fn name_lines(self, events: &mut [Event]) {
        let mut loaders = HashMap::new();
        for (event, frames) in &self.frames {
            let line = frames.iter().filter(|(path, _)| is_own(path)).find_map(|(path, address)| {
                own_line(loaders.entry(path).or_insert_with(|| Loader::new(path).ok()).as_ref()?, *address)
            });
            events[*event].site = Site::from(line);
        }
    }
}

impl Image {
    fn read(path: &Path) -> Option<Self> {
        let file = ReadCache::new(File::open(path).ok()?);
        let elf = ElfFile64::<Endianness, _>::parse(&file).ok()?;
        let first_address = elf.segments().next().map(|first| first.address().saturating_sub(first.file_range().0))?;
        let range =
            |name| elf.section_by_name(name).map(|section| section.address()..section.address() + section.size());
        let bytes = |name| Some(elf.section_by_name(name)?.data().ok()?.into());
        let sections = ExplicitModuleSectionInfo {
            base_svma: first_address,
            text_svma: range(".text"),
            got_svma: range(".got"),
            eh_frame_svma: range(".eh_frame"),
            eh_frame: bytes(".eh_frame"),
            eh_frame_hdr_svma: range(".eh_frame_hdr"),
            eh_frame_hdr: bytes(".eh_frame_hdr"),
            ..ExplicitModuleSectionInfo::default()
        };
        Some(Self { first_address, sections })
    }
}

fn own_line(loader: &Loader, address: u64) -> Option<String> {
    let mut inlined = loader.find_frames(address).ok()?;
    std::iter::from_fn(|| inlined.next().ok().flatten()).find_map(|frame| {
        let location = frame.location?;
        // An interpreter may have debug information too, but its sources are not here.
        let file = Path::new(location.file?).canonicalize().ok().filter(|file| is_own(file))?;
        let here = std::env::current_dir().unwrap_or_default();
        Some(format!("{}:{}", file.strip_prefix(here).unwrap_or(&file).display(), location.line?))
    })
}

fn is_own(path: &Path) -> bool {
    !is_lastwrite(path) && !NOT_OWN.iter().any(|part| path.to_string_lossy().contains(part))
}

/// Whether a source is in a checkout of lastwrite, in a crate whose frames lie between a scenario's code and its calls.
fn is_lastwrite(path: &Path) -> bool {
    let recorder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let workspace = recorder.ancestors().nth(2).filter(|_| recorder.ends_with("harness/recorder"));
    let within = workspace.and_then(|workspace| path.strip_prefix(workspace).ok());
    path.starts_with(recorder.join("src"))
        || within.is_some_and(|path| path.starts_with("harness/src") || path.starts_with("faultfs/src"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sources_of_lastwrite_are_not_the_programs_own() {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
        let is_ours = |source| is_lastwrite(&workspace.join(source));
        assert!(["harness/src/lib.rs", "harness/recorder/src/lib.rs", "faultfs/src/lib.rs"].into_iter().all(is_ours));
        assert!(!["harness/tests/it/main.rs", "scenarios/src/lib.rs"].into_iter().any(is_ours));
    }
}
