//! Whether a scenario could have failed, weighed over all its inputs and seeds, so that one empty input spoils nothing.

use serde::{Deserialize, Serialize};

use crate::data::{Acks, Reason, ScenarioReport};
use crate::rules::add_new;

/// What the fault-free run of one input showed of its `ACK`s.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AckEvidence {
    /// Its counts.
    pub acks: Acks,
    /// In `files` and `dump`, the `ACK`s before the state first changed.
    #[serde(default)]
    pub before_first_change: u64,
    /// Those from then on.
    #[serde(default)]
    pub from_first_change: u64,
    /// Why a pass of this input alone would mean nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Reason>,
}

impl ScenarioReport {
    /// Works out `acks` from the evidence. Once no unit is missing, the evidence becomes reasons and is dropped.
    pub(crate) fn settle_acks(&mut self, is_whole: bool) {
        if self.ack_evidence.is_empty() {
            return;
        }
        let sum = |part: fn(&AckEvidence) -> u64| self.ack_evidence.values().map(part).fold(0, u64::saturating_add);
        self.acks = Acks::new(sum(|input| input.acks.seen), sum(|input| input.acks.tested));
        let (before, from) = (sum(|input| input.before_first_change), sum(|input| input.from_first_change));
        if !is_whole {
            return;
        }
        let inputs = std::mem::take(&mut self.ack_evidence);
        if inputs.values().all(|input| !input.doubts.is_empty()) {
            add_new(&mut self.reasons, inputs.into_values().flat_map(|input| input.doubts));
        }
        if before > from {
            let message = format!("{before} ACKs came before the state first changed, and only {from} from then on");
            let remedy = "flush and sync before each ACK; if the early ones only read, drop their ACKs, or make recovery \
                          print HAVE or VALUE lines";
            self.reasons.push(Reason::new("acks-before-changes", message, remedy));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled(inputs: &[(u64, [u64; 2], Option<&str>)], is_whole: bool) -> (Acks, Vec<String>) {
        let mut report = ScenarioReport::default();
        for (index, (tested, [before_first_change, from_first_change], doubt)) in inputs.iter().copied().enumerate() {
            let (acks, doubts) = (Acks::new(2, tested), Vec::from_iter(doubt.map(|code| Reason::new(code, "", ""))));
            let input = AckEvidence { acks, before_first_change, from_first_change, doubts };
            report.ack_evidence.insert(index.to_string(), input);
        }
        report.settle_acks(is_whole);
        (report.acks, report.reasons.into_iter().map(|reason| reason.code).collect())
    }

    #[test]
    fn a_doubt_holds_only_if_every_input_has_one_and_none_is_missing() {
        let (empty, full) = ((0, [0, 0], Some("no-atoms")), (2, [0, 2], None));
        assert_eq!(settled(&[empty, full], true), (Acks::new(4, 2), vec![]));
        assert_eq!(settled(&[empty, empty], true), (Acks::new(4, 0), vec!["no-atoms".to_owned()]));
        assert_eq!(settled(&[empty, empty], false), (Acks::new(4, 0), vec![]));
    }

    #[test]
    fn early_acks_are_counted_over_all_inputs() {
        assert_eq!(settled(&[(1, [3, 1], None)], true).1, ["acks-before-changes"]);
        assert!(settled(&[(1, [3, 1], None), (1, [0, 2], None)], true).1.is_empty());
    }
}
