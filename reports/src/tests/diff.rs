use super::*;

#[test]
fn a_finding_is_fixed_only_if_it_was_looked_for() {
    let (failing, line) = (changed(fail), ["game/save: durability: lost (on ext4; id 7f3a)"]);
    assert_eq!(Diff::between(&passing(), &passing()), Diff::default());
    assert_eq!(Diff::between(&passing(), &failing).new, line);
    assert_eq!(Diff::between(&changed(|it| ext4(it).waived.push(finding())), &failing).new, line);
    assert_eq!(Diff::between(&failing, &failing), Diff { remaining: vec![line[0].into()], ..Diff::default() });
    assert_eq!(Diff::between(&failing, &passing()), Diff { fixed: vec![line[0].into()], ..Diff::default() });
    for (narrower, shrank) in [
        (changed(|it| drop(it.scenarios.remove(0))), "no longer run"),
        (changed(|it| drop(it.scenarios[0].faults.pop())), "ext4 is no longer tried"),
        (changed(|it| ext4(it).verdict = Verdict::Inconclusive), "ext4 is now inconclusive"),
        (
            changed(|it| (ext4(it).coverage, ext4(it).states) = (Coverage::Sampled, 4)),
            "ext4 went from 10 (exhaustive) to 4 (sampled) states",
        ),
        (changed(|it| ext4(it).states = 4), "ext4 went from 10 (exhaustive) to 4 (exhaustive) states"),
    ] {
        let diff = Diff::between(&failing, &narrower);
        assert_eq!(diff.coverage_shrank, [format!("game/save: {shrank}")]);
        assert_eq!(diff.fixed.is_empty(), !shrank.ends_with("4 (exhaustive) states"), "{shrank}");
        assert_eq!(diff.fixed.len() + diff.not_retested.len(), 1);
    }
}

#[test]
fn an_rpo_that_grew_is_listed_and_one_that_shrank_is_not() {
    let worse =
        changed(|it| (it.scenarios[0].classes[0].worst_ms, it.scenarios[0].classes[0].target_ms) = (900, Some(2000)));
    let grew = ["game/save: gold lost up to 400ms, now 900ms", "game/save: gold had a target of 1s, now 2s"];
    assert_eq!(Diff::between(&passing(), &worse).rpo_grew, grew);
    assert!(!Diff::between(&worse, &passing()).has_slipped());
}

#[test]
fn fewer_tested_acks_fewer_crash_points_and_more_undecided_states_are_lost_coverage() {
    let with = |tested, reached, undecided| {
        changed(|it| {
            it.scenarios[0].acks = Acks::new(5, tested);
            (ext4(it).crash_points, ext4(it).undecided) = (CrashPoints::new(reached, 9), undecided);
        })
    };
    for (narrower, shrank) in [
        (with(4, 9, 0), "went from 5 to 4 ACKs tested"),
        (with(5, 7, 0), "ext4 went from 9 to 7 crash points"),
        (with(5, 9, 2), "ext4 went from 0 to 2 undecided states"),
    ] {
        assert_eq!(Diff::between(&with(5, 9, 0), &narrower).coverage_shrank, [format!("game/save: {shrank}")]);
        assert!(!Diff::between(&narrower, &with(5, 9, 0)).has_slipped());
    }
    assert!(!Diff::between(&passing(), &with(5, 9, 0)).has_slipped(), "an older report has none of these counts");
}
