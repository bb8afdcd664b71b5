//! Runs a scenario again on smaller inputs, and puts the smallest that shows each bug in place of the first.

use std::sync::Arc;

use lastwrite_reports::Finding;

use super::outcome::Outcome;
use super::{Host, Job, Services, Session};
use crate::case::About;
use crate::diagnose::input;
use crate::finding;
use crate::rust::Input;
use crate::scenario::{Body, Scenario};

const MOST_BUGS: usize = 4;
/// The runs for one bug, in memory and on a real disk.
const TRIALS: [usize; 2] = [400, 80];

pub(super) fn shrink(outcome: &mut Outcome, scenario: &Scenario, host: &Host, services: Services<'_>) {
    let Body::Rust(closures) = &scenario.body else { return };
    let Some(describe) = &closures.describe_input else { return };
    let bugs: Vec<(Finding, About)> =
        outcome.bugs().into_iter().map(|(bug, case)| (bug.clone(), case.about.clone())).collect();
    // Each run of a program that hangs would cost a whole timeout.
    let is_quick = |(bug, about): &&(Finding, About)| !about.is_conduct && !bug.message.ends_with(" hung");
    for (bug, about) in bugs.iter().filter(is_quick).take(MOST_BUGS) {
        let job = |input: &Input| {
            Arc::new(Job {
                scenario: scenario.clone(),
                settings: about.settings.clone(),
                input: input.clone(),
                host: host.clone(),
            })
        };
        let is_alone = bugs.iter().filter(|(other, _)| other.invariant == bug.invariant).count() == 1;
        let is_it = |found: &Finding| match is_alone {
            true => (&found.invariant, &found.cause) == (&bug.invariant, &bug.cause),
            false => finding::is_same_bug(found, bug),
        };
        let (fault, real) = (about.fault, job(&about.input).is_real(about.fault));
        // An input on which the scenario cannot even run does not show the bug.
        let still_fails = |input: &Input| {
            if !is_alone {
                let tried = super::run_job(&job(input), &[fault], services);
                return tried.is_ok_and(|tried| tried.bugs().iter().any(|(found, _)| is_it(found)));
            }
            let invariant = bug.invariant.clone();
            let breaks = job(input).with_subject(real, services, move |job, subject, services| {
                Session::start(job, subject, services, &[fault])?.breaks(fault, &invariant)
            });
            breaks.unwrap_or(false)
        };
        let smallest = input::shrink(&about.input, describe, TRIALS[usize::from(real)], still_fails);
        if smallest != about.input
            && let Ok(smaller) = super::run_job(&job(&smallest), &outcome.faults_showing(bug), services)
        {
            outcome.simplify(bug, smaller, is_it);
        }
    }
}
