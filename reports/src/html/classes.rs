//! Each RPO class as a bar against its target. The target is at the same place in every row, so rows can be compared.

use maud::{Markup, html};

use super::badge;
use crate::data::{ClassReport, Report, Verdict};
use crate::text::time;

/// In the units of the drawing, which is 300 wide.
const TARGET_X: u64 = 200;
const LONGEST_BAR: u64 = 284;
const TALLEST_BUCKET: u64 = 18;

pub(super) fn section(report: &Report) -> Markup {
    let scenarios: Vec<_> = report.scenarios.iter().filter(|scenario| !scenario.classes.is_empty()).collect();
    html! { @if !scenarios.is_empty() { section {
        h2 { "RPO classes" }
        p.aside {
            "The bar is the greatest age at which a crash lost an acknowledged operation, and the upright line is the "
            "target. The columns above it show how the lost operations' ages are spread."
        }
        div.wide { table.classes {
            thead { tr { th { "Class" } th { "Verdict" } th { "Worst loss against the target" } th { "Measured" } } }
            @for scenario in scenarios { tbody {
                tr.group { th colspan="4" { (scenario.name) } }
                @for class in &scenario.classes { (row(class)) }
            } }
        } }
    } } }
}

fn row(class: &ClassReport) -> Markup {
    let [outcome, target, worst, share] = class.in_words();
    html! { tr {
        th scope="row" { (class.name) small { @if class.target_ms.is_some() { "target " } (target) } }
        td { (badge(if class.waived { Verdict::Inconclusive } else { class.verdict }, &outcome)) }
        td { @if let Some(target_ms) = class.target_ms { (chart(class, target_ms)) } @else { small { "ephemeral" } } }
        td {
            @if class.target_ms.is_some() { b { "worst " (worst) } ", " } (share)
            @if class.lost > 0 {
                small { "median " (time(class.p50_ms)) ", 90% " (time(class.p90_ms)) ", 99% " (time(class.p99_ms)) }
                small { "the worst is " (class.worst_operation) " on " (class.worst_fault) ": " code { (class.replay) } }
            }
        }
    } }
}

fn chart(class: &ClassReport, target_ms: u64) -> Markup {
    let x = |ms: u64| match (u128::from(ms) * u128::from(TARGET_X)).checked_div(target_ms.into()) {
        Some(x) => x.min(LONGEST_BAR.into()) as u64,
        None if ms == 0 => 0,
        None => LONGEST_BAR,
    };
    let width = if class.unbounded { LONGEST_BAR } else { x(class.worst_ms).max(2 * class.lost.min(1)) };
    let most = class.histogram.iter().map(|bucket| bucket.operations).max().unwrap_or(0).max(1);
    let starts = [0].into_iter().chain(class.histogram.iter().map(|bucket| x(bucket.up_to_ms)));
    let label = format!("worst loss {} against a target of {}", class.worst_in_words(), time(target_ms));
    html! { svg class=(class.verdict.name()) viewBox="0 0 300 50" role="img" aria-label=(label) {
        @for (start, bucket) in starts.zip(&class.histogram).filter(|(_, bucket)| bucket.operations > 0) {
            @let height = bucket.operations.saturating_mul(TALLEST_BUCKET).div_ceil(most);
            rect.bucket x=(start) y=(20 - height) width=(x(bucket.up_to_ms).saturating_sub(start + 1).max(2)) height=(height) {
                title { (bucket.operations) " lost at up to " (time(bucket.up_to_ms)) }
            }
        }
        rect.track x="0" y="22" width=(TARGET_X) height="12" {}
        rect.bar x="0" y="22" width=(width) height="12" {}
        @if width == LONGEST_BAR { path.bar d="M286 19l12 9-12 9z" {} }
        line x1=(TARGET_X) x2=(TARGET_X) y1="14" y2="38" {}
        text x="0" y="48" { "0" }
        text x=(TARGET_X) y="48" text-anchor="middle" { (time(target_ms)) }
    } }
}
