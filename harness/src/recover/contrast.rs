//! Where a second recovery differs from the first, in words.

use faultfs::Tree;

use crate::evidence::{State, differences};

/// The first thing that differs, as each recovery has it. `texts` are their dumps, where those count.
pub(super) fn contrast(states: [&State; 2], texts: [&[u8]; 2]) -> [String; 2] {
    let [first, second] = match states.map(|state| state.tree.as_ref()) {
        [Some(first), Some(second)] => first_path([first, second]),
        _ if texts[0] != texts[1] => first_line(texts),
        _ => first_line([&states[0].seen.printed(), &states[1].seen.printed()]),
    };
    [format!("{first}, as the first recovery had"), second]
}

fn first_path(trees: [&Tree; 2]) -> [String; 2] {
    let path = differences(trees[0], trees[1]).into_iter().next().unwrap_or_default();
    trees.map(|tree| match tree.find(&path).map(|inode| tree.file(inode)) {
        None => format!("no {}", path.display()),
        Some(None) => path.display().to_string(),
        Some(Some(file)) => format!("{}: {}", path.display(), lastwrite_reports::text::count(file.len(), "byte")),
    })
}

fn first_line(texts: [&[u8]; 2]) -> [String; 2] {
    let lines = texts.map(|text| text.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
    let same = lines[0].iter().zip(&lines[1]).take_while(|(first, second)| first == second).count();
    lines.map(|lines| match lines.get(same) {
        Some(line) => String::from_utf8_lossy(line.trim_ascii_end()).into_owned(),
        None => format!("no line {}", same + 1),
    })
}
