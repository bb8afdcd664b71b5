//! JUnit XML: a suite for each scenario and a case for each fault and class. What is inconclusive is an error, never a
//! skip, because most readers show a skip as green.

use anstream::adapter::strip_str;
use maud::{Markup, html};

use crate::data::{ClassReport, FaultReport, Reason, Report, ScenarioReport, Verdict};
use crate::text::{self, visible_lines};

struct Case {
    name: String,
    verdict: Verdict,
    kind: String,
    message: String,
    details: String,
    output: String,
}

impl Report {
    /// The report as JUnit XML.
    pub fn junit(&self) -> String {
        let mut suites: Vec<_> = self.scenarios.iter().map(|scenario| (&*scenario.name, cases(scenario))).collect();
        if !self.reasons.is_empty() {
            suites.push(("lastwrite", self.reasons.iter().map(Case::of_run).collect()));
        }
        let all = || suites.iter().flat_map(|(_, cases)| cases);
        let started = self.provenance.as_ref().map(|made| made.started.trim_end_matches('Z'));
        let origin = self.origin();
        let document = html! {
            testsuites name="lastwrite" tests=(all().count()) failures=(tally(all(), Verdict::Fail))
                errors=(tally(all(), Verdict::Inconclusive)) {
                "\n"
                @for (name, cases) in &suites {
                    testsuite name=(name) tests=(cases.len()) failures=(tally(cases, Verdict::Fail))
                        errors=(tally(cases, Verdict::Inconclusive)) skipped=(tally(cases, Verdict::NotApplicable))
                        timestamp=[started] {
                        properties { @for (label, fact) in &origin { property name=(label.to_lowercase()) value=(fact) {} } }
                        "\n"
                        @for case in cases { (case.render(name)) "\n" }
                    }
                    "\n"
                }
            }
        };
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}", visible_lines(&document.into_string()))
    }
}

fn tally<'a>(cases: impl IntoIterator<Item = &'a Case>, verdict: Verdict) -> usize {
    cases.into_iter().filter(|case| case.verdict == verdict).count()
}

fn cases(scenario: &ScenarioReport) -> Vec<Case> {
    let faults = scenario.faults.iter().map(|fault| Case::of_fault(scenario, fault));
    faults.chain(scenario.classes.iter().map(Case::of_class)).collect()
}

impl Case {
    fn of_run(reason: &Reason) -> Self {
        let Reason { code, message, remedy } = reason.clone();
        Self {
            name: code.clone(),
            verdict: Verdict::Inconclusive,
            kind: code,
            message,
            details: remedy,
            output: "".into(),
        }
    }

    fn of_fault(scenario: &ScenarioReport, fault: &FaultReport) -> Self {
        let reasons = || fault.reasons.iter().chain(&scenario.reasons);
        let (kind, message) = match (fault.findings.first(), reasons().next()) {
            (Some(finding), _) => (finding.invariant.clone(), finding.message.clone()),
            (None, Some(reason)) => (reason.code.clone(), reason.message.clone()),
            (None, None) => (fault.verdict.name().to_owned(), String::new()),
        };
        let findings = fault.findings.iter().map(|finding| {
            format!("{}\nfound with seed {}\n", strip_str(&text::finding(finding, &[&fault.fault])), finding.seed)
        });
        let details = findings.chain(reasons().map(|why| format!("{}\n{}\n", why.message, why.remedy)));
        let mut output = vec![format!("{}, {}", text::count(fault.states, "state"), fault.coverage.name())];
        output.extend(fault.waived.iter().map(|found| format!("waived: {}: {}", found.invariant, found.message)));
        output.extend(scenario.sync_audits.iter().filter(|it| it.fault == fault.fault).flat_map(|it| it.in_words()));
        let (details, output) = (details.collect::<Vec<_>>().join("\n"), output.join("\n"));
        Self { name: fault.fault.clone(), verdict: fault.verdict, kind, message, details, output }
    }

    fn of_class(class: &ClassReport) -> Self {
        let [outcome, target, worst, share] = class.in_words();
        let worst = if worst.is_empty() { worst } else { format!(", worst loss {worst}") };
        let message = format!("{outcome}: target {target}{worst}, {share}");
        // A class that this shard did not exercise is left to the merge.
        let is_open = class.verdict == Verdict::Inconclusive && class.evidence.is_some();
        let verdict = if class.waived || is_open { Verdict::NotApplicable } else { class.verdict };
        let (name, details) = (format!("class {}", class.name), class.replay.clone());
        Self { name, verdict, kind: "rpo".into(), output: message.clone(), message, details }
    }

    fn render(&self, suite: &str) -> Markup {
        html! {
            testcase classname=(suite) name=(self.name) {
                @match self.verdict {
                    Verdict::Fail => { failure type=(self.kind) message=(self.message) { (self.details) } }
                    Verdict::Inconclusive => { error type=(self.kind) message=(self.message) { (self.details) } }
                    Verdict::NotApplicable => { skipped message=(self.message) {} }
                    Verdict::Pass => {}
                }
                system-out { (self.output) }
            }
        }
    }
}
