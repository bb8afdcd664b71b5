//! What earlier cycles promised still holds, however the later work is marked and seen.

use crate::check::{Check, check};

const VALUES: &str = r#"for f in $(ls | grep -v tmp); do echo VALUE $f $(cat $f); done"#;

fn cycles(faults: &str, count: &str) -> Check {
    check(faults).with(&["--cycles", count])
}

#[test]
fn a_resume_that_announces_what_it_applied_twice_still_has_to_end_alike() {
    let work = "for n in $(seq $(($(cat .done) + 1)) 2); do
        sum=$(($(cat sum) + 10)); save sum $sum; save .done $n; echo ACK $n key=sum value=$sum; done";
    cycles("kill", "2").setup("save sum 0; save .done 0").recover(VALUES).resume(work).run(work).breaks(&["hash"]);
}

#[test]
fn whole_states_may_not_go_back_behind_a_promise_unless_the_work_always_starts_over() {
    let run = |forgets: &str| {
        let work = format!(
            r#"old=$(cat db); {forgets}
            for k in a b c; do case "$old" in *$k*) ;; *) old=$old$k; save db $old;; esac; echo ACK $k; done"#
        );
        cycles("kill", "2").setup(": >db").recover("cat db").run(&work)
    };
    run("test -e db.tmp && old=").breaks(&["durability"]).says("operation b was acknowledged, then lost");
    run("old=").passes();
    run("").passes();
}

#[test]
fn going_back_further_than_the_second_run_does_is_undecided() {
    let work = "if test -e f.tmp; then save f 1; echo ACK again; fi
        for n in 1 2 3; do test $(cat f) -ge $n || save f $n; echo ACK $n; done
        save f '3 '; echo ACK busy; save f 3; echo ACK idle";
    let checked = cycles("kill", "2").setup("save f 0").recover("cat f; echo .").run(work);
    assert!(checked.passes().says("cannot tell starting over from a loss").report.faults[0].undecided > 0);
}

#[test]
fn an_older_commit_in_a_later_cycle_is_a_loss_and_no_unknown_state() {
    let work = "if test $LASTWRITE_CYCLE != 1; then save f 0; fi; save f 1; echo ACK a";
    cycles("kill", "2").setup("save f 0").recover("cat f").run(work).breaks(&["durability"]);
}

#[test]
fn a_resume_that_acknowledges_before_it_writes_fails_a_dump() {
    let check = cycles("kill", "2").setup("save f 0").recover("cat f").resume("echo ACK a; save f 1");
    check.run("save f 1; echo ACK a").breaks(&["durability"]);
}

#[test]
fn a_store_that_applies_one_operation_again_may_not_skip_the_next_on_its_key() {
    let work = "was=$(cat k); save k 1; echo ACK 1 key=k value=1
        test -e .busy -a $was = 2 || { save .busy yes; save k 2; }; echo ACK 2 key=k value=2; rm .busy";
    cycles("kill", "2").setup("save k 0").recover(VALUES).run(work).breaks(&["durability"]);
}

#[test]
fn values_are_judged_after_work_that_is_not_recorded() {
    let run = |harm: &str| {
        let work = format!("k=k$LASTWRITE_CYCLE; save $k 1; {harm}; echo ACK $k key=$k value=1");
        cycles("kill", "2").setup("save base 0").recover(VALUES).resume(&work).run(&work)
    };
    run("true").passes();
    run("test $k != k3 || rm -f k1").breaks(&["rollback"]);
    run("test $k != k3 || rm k3").breaks(&["durability"]);
}

#[test]
fn an_operation_ages_across_a_restart() {
    for recovery in ["cat f", "echo VALUE f $(cat f)"] {
        let work = "if test $LASTWRITE_CYCLE = 1; then echo 1 >t; sync t; mv t f; echo ACK a class=c key=f value=1
            elif grep -q 1 f; then sleep 0.6; else save f 1; fi; sync .";
        let check = cycles("posix", "2").with(&["--class", "c=500ms"]).setup("save f 0").recover(recovery);
        check.run(work).breaks(&["durability"]).says("its RPO is 500ms");
    }
}

#[test]
fn what_a_recovery_that_only_reads_showed_absent_stays_so_from_the_start_of_the_resume() {
    let resume = "if test -e .staged; then cp .staged x; rm x .staged; fi; echo BEGIN y; save y 1; echo ACK y";
    let check = cycles("kill", "2").setup(": >base").recover("echo HAVE $(ls | grep -v tmp)").resume(resume);
    check.run("echo BEGIN x; : >.staged; mv .staged x; echo ACK x").breaks(&["phantom"]);
}

#[test]
fn a_stale_lock_may_be_cleared() {
    let work = "rm -rf lock; mkdir lock; save f 1; echo ACK 1; save f 2; rmdir lock; sync .; echo ACK 2";
    cycles("kill", "2").setup("save f 0").run(work).passes().says("such as a lock");
}

#[test]
fn one_tree_is_gone_on_from_with_the_most_that_has_been_promised() {
    let work = "case $LASTWRITE_CYCLE in
        1) : >.busy; echo BEGIN a; : >a; rm .busy; echo ACK a;;
        2) if test -e .busy; then rm .busy; sync .; sync .; fi; echo BEGIN b; : >b; echo ACK b;;
        3) if test -e a -a -e b; then rm a; : >a; fi; echo BEGIN c; : >c; echo ACK c;; esac";
    let check = cycles("kill", "3").setup(": >base").recover("echo HAVE $(ls)");
    check.run(work).breaks(&["durability"]);
}

#[test]
fn a_resume_may_leave_out_its_keys_and_the_operation_that_it_retries() {
    let work = "for k in a b c; do save $k 1; echo ACK $k key=$k value=1; done";
    let resume = "said=; for k in a b c; do test -e $k || { save $k 1; test -z $said || echo ACK $k; said=1; }; done";
    for recovery in [VALUES, "echo HAVE $(ls | grep -v tmp)", "ls | grep -v tmp"] {
        cycles("kill", "2").setup("save base 0").recover(recovery).resume(resume).run(work).passes();
    }
}

#[test]
fn failed_syncs_bring_no_power_cut_to_a_program_that_has_none() {
    cycles("fsync,kill", "2")
        .setup("echo 0 >f")
        .recover("cat f")
        .run("echo 1 >t; mv t f; echo $LASTWRITE_CYCLE >n")
        .passes();
}
