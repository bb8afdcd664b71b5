//! Notes for findings that may come from how lastwrite runs a program.

use crate::evidence::Breach;
use crate::explain::Explained;
use crate::support::Result;

const NEEDS_LONGER: &str = "it was ended at its timeout; if it only needs longer, raise --timeout";
const STORES_INODES: &str = "the workload stores inode numbers, and each crashed tree is a copy with others; if \
                             recovery or the resume checks them, a finding may be lastwrite's doing";

/// `stores_inode_numbers` may run the workload, so it is asked only if there is a finding.
pub(super) fn add(explained: &mut Explained, stores_inode_numbers: impl FnOnce() -> Result<bool>) {
    let mut has_findings = false;
    for diagnosis in explained.faults.iter_mut().flat_map(|(_, diagnoses)| diagnoses) {
        has_findings = true;
        if diagnosis.violation.breach == Breach::Hang {
            diagnosis.finding.notes.push(NEEDS_LONGER.to_owned());
        }
    }
    if has_findings && stores_inode_numbers().unwrap_or(false) {
        explained.notes.push(STORES_INODES.to_owned());
    }
}
