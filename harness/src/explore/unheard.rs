//! A workload that meant to print marks and was not heard is judged as one operation, which hides an early `ACK`.

use faultfs::Trace;
use faultfs::engine::{MarkKind, Op};
use lastwrite_reports::Reason;

/// Why a pass would mean nothing, if no `ACK` was seen and a line was nearly a mark.
pub(super) fn no_marks(trace: &Trace, near_mark: Option<&str>) -> Option<Reason> {
    let has_ack = trace.events.iter().any(|event| matches!(&event.op, Op::Mark(mark) if mark.kind == MarkKind::Ack));
    let message = format!("no ACK was seen, but {} is nearly one", near_mark.filter(|_| !has_ack)?);
    let remedy = "print `ACK id` at the start of a line of standard output, in capitals and UTF-8; if that line is no \
                  mark, send it to /dev/null or print one real ACK at the end";
    Some(Reason::new("no-marks", &message, remedy))
}
