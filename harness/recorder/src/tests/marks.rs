//! Where marks go in a trace.

use super::*;

#[test]
fn a_mark_that_is_known_late_goes_where_it_was_written() {
    let script = "echo x >a; echo BEGIN 1 vaule=v; (printf 'ACK 1 key=k value=a b'); sync a; echo ACK key=k; \
                  printf 'ACK 3\\nACK 4'; sync a";
    let recorded = record(&shell(script));
    let expected = "create /a; write /a 0 x\\n; Begin 1; Ack 1; sync /a; Ack key=k; Ack 3; Ack 4; sync /a; exit true";
    assert_eq!(story(&recorded.trace), expected);
    assert_eq!(recorded.trace.check(), Ok(()));
    assert_eq!(recorded.odd_marks.iter().map(|(event, _)| *event).collect::<Vec<_>>(), [2, 3, 5]);
    assert!(recorded.odd_marks[1].1.contains("`ACK 1 key=k value=a b`"));
}

#[test]
fn only_the_first_odd_marks_are_kept() {
    let recorded = record(&shell("for id in $(seq 20); do echo ACK $id value=v; done"));
    assert!(recorded.odd_marks.iter().map(|(event, _)| *event).eq(0..8));
    assert_eq!(recorded.trace.events.len(), 21);
}
