//! Async scenarios: the paused clock is the trace's, and a sync takes its latency.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use lastwrite::faultfs::{File, Fs, FsExt};
use lastwrite::reports::{ScenarioReport, Verdict};
use lastwrite::{AnyResult, Builder, Fault, Observation, Ops, Rpo, done, fs_scenario, scenario};
use tokio::time::{advance, interval, sleep};

use crate::check::broken;
use crate::timeouts::report_of_hanging;

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn lines(log: &str) -> Observation {
    Observation::new().have(log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')))
}

/// A log of ids, in which `timed` ones may be lost for an hour.
pub fn log() -> Builder<Arc<dyn Fs>> {
    fs_scenario("log")
        .setup(|fs| fs.write("log", ""))
        .async_recover(async |fs| fs.read_to_string("log").map(|log| lines(&log)))
        .class("timed", Rpo::Within(ms(3_600_000)))
        .faults([Fault::Ext4])
}

fn worst_ms(report: &ScenarioReport) -> u64 {
    assert_eq!(report.verdict, Verdict::Pass, "{report:#?}");
    report.classes[0].worst_ms
}

fn append(file: &mut Box<dyn File>, ops: &Ops, id: &str) -> io::Result<()> {
    ops.op(id).class("timed").run(|| file.write_all(format!("{id}\n").as_bytes()))
}

#[test]
fn a_sync_long_after_the_last_mark_has_its_own_time() {
    let report = log().async_workload(async |fs, ops| {
        let mut file = fs.append("log")?;
        sleep(ms(5)).await;
        append(&mut file, ops, "1")?;
        tokio::spawn(async move {
            sleep(ms(3_000_000)).await;
            file.sync_data()
        })
        .await??;
        sleep(ms(9_000_000)).await;
        done()
    });
    assert_eq!(worst_ms(&report.run().unwrap()), 3_000_000);
}

#[test]
fn a_task_that_moves_the_clock_by_hand_moves_it_for_the_next_task_too() {
    let report = log().async_workload(async |fs, ops| {
        let mut file = fs.append("log")?;
        append(&mut file, ops, "1")?;
        let mover = tokio::spawn(async {
            advance(ms(300)).await;
            advance(ms(400)).await;
        });
        tokio::spawn(async move { mover.await.map(|()| file.sync_data()) }).await???;
        done()
    });
    assert_eq!(worst_ms(&report.run().unwrap()), 700);
}

#[test]
fn over_a_path_the_clock_dates_calls_on_other_threads() {
    let report = scenario("path")
        .async_setup(async |dir| tokio::fs::write(dir.join("log"), "").await)
        .async_workload(async |dir, ops| {
            let path = dir.join("log");
            ops.op(1).class("timed").run_async(tokio::fs::write(&path, "1\n")).await?;
            let saver = tokio::spawn(async move {
                sleep(ms(60_000)).await;
                let file = tokio::fs::File::open(path).await?;
                advance(ms(500)).await;
                file.sync_all().await
            });
            saver.await??;
            done()
        })
        .async_recover(async |dir| tokio::fs::read_to_string(dir.join("log")).await.map(|log| lines(&log)))
        .class("timed", Rpo::Within(ms(61_000)))
        .faults([Fault::Ext4]);
    assert_eq!(worst_ms(&report.run().unwrap()), 60_500);
}

#[test]
fn a_sync_takes_its_latency_once_however_it_is_called() {
    for is_awaited in [true, false] {
        let report = log().sync_latency(ms(30)).async_workload(async move |fs, ops| {
            let mut file = fs.append("log")?;
            append(&mut file, ops, "1")?;
            let started = tokio::time::Instant::now();
            if is_awaited {
                ops.sync(|| file.sync_data()).await?
            } else {
                file.sync_data()?
            }
            assert_eq!(started.elapsed(), ms(30));
            done()
        });
        assert_eq!(worst_ms(&report.run().unwrap()), 30);
    }
    let blocking = log().sync_latency(ms(30)).workload(|fs, ops| {
        let mut file = fs.append("log")?;
        append(&mut file, ops, "1").and_then(|()| file.sync_data())
    });
    assert_eq!(worst_ms(&blocking.run().unwrap()), 30);
}

/// Writes 2 while the sync for 1 is under way, and acknowledges both when it returns, or after one more.
async fn group_commit(
    write: impl Fn(&[u8]) -> io::Result<()>,
    sync: impl Fn() -> io::Result<()>,
    ops: &Ops,
    syncs_again: bool,
) -> AnyResult {
    write(b"1\n")?;
    let late = async {
        sleep(ms(10)).await;
        write(b"2\n")
    };
    let (synced, written) = tokio::join!(ops.sync(&sync), late);
    synced.and(written)?;
    ops.op(1).ack();
    if syncs_again {
        ops.sync(&sync).await?;
    }
    ops.op(2).ack();
    sync().map_err(Into::into)
}

#[test]
fn a_sync_earns_nothing_for_what_is_written_while_it_runs() {
    for syncs_again in [true, false] {
        let in_memory = fs_scenario("in memory")
            .setup(|fs| fs.write("log", ""))
            .async_workload(async move |fs, ops| {
                let file = fs.append("log")?;
                group_commit(|data| file.write_all_at(data, 0), || file.sync_data(), ops, syncs_again).await
            })
            .recover(|fs| fs.read_to_string("log").map(|log| lines(&log)));
        let on_disk = scenario("on disk")
            .setup(|dir| std::fs::write(dir.join("log"), ""))
            .async_workload(async move |dir, ops| {
                let file = std::fs::File::options().append(true).open(dir.join("log"))?;
                group_commit(|data| io::Write::write_all(&mut &file, data), || file.sync_data(), ops, syncs_again).await
            })
            .recover(|dir| std::fs::read_to_string(dir.join("log")).map(|log| lines(&log)));
        let reports = [
            in_memory.sync_latency(ms(30)).faults([Fault::Posix]).run().unwrap(),
            on_disk.sync_latency(ms(30)).faults([Fault::Posix]).run().unwrap(),
        ];
        for report in reports {
            let messages: Vec<_> = report.faults[0].findings.iter().map(|finding| &finding.message).collect();
            let expected: &[&str] = if syncs_again { &[] } else { &["operation 2 was acknowledged, then lost"] };
            assert_eq!(messages, expected, "{}", report.name);
            for finding in &report.faults[0].findings {
                assert_eq!(finding.cause, "overtaken-sync");
                assert!(finding.story.iter().any(|line| line.detail == "log  began before 2"), "{finding:#?}");
            }
        }
    }
}

#[test]
fn a_killed_child_keeps_the_same_time() {
    let late = log().faults([Fault::Sigkill]).async_workload(async |fs, ops| {
        let mut file = fs.append("log")?;
        ops.op(1).class("timed").ack();
        sleep(ms(250_000)).await;
        file.write_all(b"1\n")
    });
    let report = late.class("timed", Rpo::Within(ms(249_999))).run().unwrap();
    assert_eq!((broken(&report), report.classes[0].worst_ms), (["durability"].into(), 250_000));
}

#[test]
fn an_async_resume_is_run_and_judged() {
    let write = async |fs: &Arc<dyn Fs>, ops: &Ops| {
        let mut file = fs.append("log")?;
        append(&mut file, ops, "1")?;
        ops.sync(|| file.sync_data()).await
    };
    assert_eq!(
        broken(&log().faults([Fault::Kill]).async_workload(write).async_resume(write).run().unwrap()),
        ["duplication"].into()
    );
}

#[test]
fn a_deadlock_is_a_hang_even_if_another_task_keeps_ticking() {
    for ticks in [false, true] {
        let deadlock = || {
            fs_scenario("deadlock")
                .setup(|fs| fs.write("slot", "old"))
                .workload(|fs, _| fs.write("slot", "new"))
                .async_recover(async move |fs| {
                    if ticks {
                        tokio::spawn(async {
                            let mut ticker = interval(ms(100));
                            loop {
                                ticker.tick().await;
                            }
                        });
                    }
                    let text = fs.read_to_string("slot")?;
                    if text.is_empty() {
                        std::future::pending::<()>().await;
                    }
                    io::Result::Ok(text)
                })
                .faults([Fault::Kill])
        };
        let report = report_of_hanging(|timeout| deadlock().timeout(timeout).run());
        assert_eq!(report.faults[0].findings[0].message, "recovery hung");
    }
}

#[test]
fn a_run_that_its_seed_cannot_repeat_says_so() {
    for is_biased in [true, false] {
        let report = log().faults([Fault::Fsync]).async_workload(async move |fs, ops| {
            let mut file = fs.append("log")?;
            for turn in 0..64 {
                let id = match is_biased {
                    true => tokio::select! { biased; () = async {} => turn, () = async {} => 64 + turn },
                    false => tokio::select! { () = async {} => turn, () = async {} => 64 + turn },
                };
                append(&mut file, ops, &id.to_string())?;
            }
            file.sync_data()
        });
        let notes = report.run().unwrap().notes;
        assert_eq!(notes.iter().any(|note| note.contains("biased")), !is_biased);
    }
}
