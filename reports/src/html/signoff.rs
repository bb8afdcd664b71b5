//! The sign-off page, which is meant to be printed and signed.

use maud::html;

use super::{badge, banner, classes, page};
use crate::data::Verdict;
use crate::signoff::Signoff;

impl Signoff {
    pub(crate) fn html(&self) -> String {
        let report = &self.report;
        let verdict = if self.verdict() == Verdict::Pass { Verdict::Pass } else { Verdict::Fail };
        let met = self.checks.iter().filter(|check| check.breaches.is_empty()).count();
        let (name, hash) = &self.evidence[0];
        let body = html! {
            (banner("Release sign-off", verdict, self.word(), html! {
                p { (met) " of " (self.checks.len()) " rules met at " (self.decided) ". " (report.basis()) }
                p { "SHA-256 of " (name) ": " code { (hash) } }
            }))
            section {
                h2 { "Rules" }
                table.rules { tbody { @for check in &self.checks { tr {
                    td { @if check.breaches.is_empty() { (badge(Verdict::Pass, "met")) } @else { (badge(Verdict::Fail, "not met")) } }
                    td { (check.rule) @if !check.breaches.is_empty() { ul { @for breach in &check.breaches { li { (breach) } } } } }
                } } } }
            }
            @if !self.waivers.is_empty() { section {
                h2 { "Waivers" }
                table {
                    thead { tr { th { "Waived" } th { "Reason" } th { "Last day" } th { "Covers" } } }
                    tbody { @for [what, why, day, used] in &self.waivers {
                        tr { td { (what) } td { (why) } td.whole { (day) } td.whole { (used) } }
                    } }
                }
            } }
            (report.grid(false))
            (classes::section(report))
            (report.gaps())
            (report.provenance_section())
            section {
                h2 { "Evidence" }
                p.aside { "To verify, give these lines to " code { "sha256sum --check" } " in the report's folder." }
                pre { @for (name, hash) in &self.evidence { (hash) "  " (name) "\n" } }
                @if let Some((name, hash)) = &self.policy { p { "The policy " (name) " has SHA-256 " code { (hash) } } }
                @else { p { "No policy file was given." } }
            }
            @if verdict == Verdict::Pass { footer { span { "Name" } span { "Signature" } span { "Date" } } }
        };
        page(&format!("lastwrite sign-off: {}", self.word().to_lowercase()), &body)
    }
}
