//! RPO classes: each one's target, its worst loss and how to see that loss again.

use std::time::Duration;

use super::layout::{BOLD, Cell, YELLOW, grouped, table};
use crate::data::{ClassReport, ScenarioReport, Verdict};

/// One scenario's classes.
pub(super) fn classes(classes: &[ClassReport]) -> String {
    let named = |class: &ClassReport| [Cell::styled("class", BOLD), Cell::new(&class.name)];
    let rows: Vec<_> = classes.iter().map(|class| named(class).into_iter().chain(measured(class)).collect()).collect();
    let mut details = Vec::new();
    for class in classes.iter().filter(|class| class.lost > 0) {
        let [median, p90, p99] = [class.p50_ms, class.p90_ms, class.p99_ms].map(time);
        let what = if class.worst_operation.is_empty() { "the workload's change" } else { &class.worst_operation };
        let ages = format!("median {median}, 90% {p90}, 99% {p99}; the worst is {what}, on {}", class.worst_fault);
        details.push(vec![Cell::new(&class.name), Cell::styled("ages", BOLD), Cell::new(ages)]);
        if !class.replay.is_empty() {
            details.push(vec![Cell::default(), Cell::styled("replay", BOLD), Cell::new(&class.replay)]);
        }
    }
    let gap = if details.is_empty() { "" } else { "\n" };
    table(2, &rows) + gap + &table(2, &details)
}

/// Each class of a run once, from the scenario in which it did worst. One name with two targets is two classes.
pub(super) fn overview(scenarios: &[ScenarioReport]) -> String {
    let badness = |class: &ClassReport| (class.verdict, !class.waived, class.unbounded, class.worst_ms);
    let mut worst = std::collections::BTreeMap::new();
    for scenario in scenarios {
        for class in &scenario.classes {
            let key = (class.target_ms.is_none(), class.target_ms, &class.name);
            let known = worst.entry(key).or_insert((class, &scenario.name));
            if badness(class) > badness(known.0) {
                *known = (class, &scenario.name);
            }
        }
    }
    let row = |(class, scenario): (&ClassReport, &String)| {
        let named = [Cell::styled("class", BOLD), Cell::new(&class.name)];
        named.into_iter().chain(measured(class)).chain([Cell::new(format!("in {scenario}"))]).collect()
    };
    table(0, &worst.into_values().map(row).collect::<Vec<_>>())
}

fn measured(class: &ClassReport) -> [Cell; 4] {
    let verdict = match class.verdict {
        Verdict::Fail if class.waived => Cell::styled("waived", YELLOW),
        verdict => Cell::verdict(verdict),
    };
    let share = |number, what| format!("{} of {} {what}", grouped(number), grouped(class.acknowledged));
    let [target, worst, share] = match class.target_ms {
        None => ["must not survive".to_owned(), String::new(), share(class.survived, "survived")],
        Some(target_ms) => [
            format!("target {}{}", time(target_ms), if class.critical { ", critical" } else { "" }),
            format!("worst loss {}", if class.unbounded { "unbounded".to_owned() } else { time(class.worst_ms) }),
            share(class.lost, "lost"),
        ],
    };
    [verdict, Cell::new(target), Cell::new(worst), Cell::new(share)]
}

pub(crate) fn time(ms: u64) -> String {
    match ms {
        1..1000 => format!("{ms}ms"),
        _ if ms.is_multiple_of(1000) => format!("{}s", ms / 1000),
        _ => format!("{:?}", Duration::from_millis(ms)),
    }
}
