//! Plays a script against a server, and tells the harness what each player was told.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use faultfs::Fs;
use lastwrite::{AnyResult, Ops};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::engine::{Engine, Error, Schedule};
use super::log::Syncer;
use super::script::{Script, Task};
use super::world::{Change, Mechanism};

/// What stands between players and the engine. Tests put faulty ones here.
pub(super) trait GameServer: Copy + Send + Sync + 'static {
    fn execute(self, engine: &Engine, id: &str, change: &Change) -> impl Future<Output = Result<(), Error>> + Send {
        engine.execute(id, change)
    }

    fn run_batches(self, engine: &Engine, schedule: Schedule) -> impl Future<Output = Error> + Send {
        engine.run_batches(schedule)
    }
}

/// The engine as it is.
#[derive(Clone, Copy)]
pub(super) struct Reference;

impl GameServer for Reference {}

pub(super) async fn play(
    server: impl GameServer,
    fs: &dyn Fs,
    ops: &Ops,
    schedule: Schedule,
    script: Script,
) -> AnyResult {
    // Opening takes time, and the script's times count from its end, as the batches' do.
    let opened = Arc::new(OnceLock::new());
    let (engine, _) = Engine::open(fs, syncer(ops, Arc::clone(&opened), script.stalls))?;
    let started = *opened.get_or_init(Instant::now);
    let mut players = JoinSet::new();
    for (number, task) in script.tasks.into_iter().enumerate() {
        players.spawn(player(server, engine.clone(), ops.clone(), started, number, task));
    }
    let all_done = async {
        while let Some(played) = players.join_next().await {
            played??;
        }
        AnyResult::Ok(engine.save().await?)
    };
    tokio::select! {
        biased;
        failure = server.run_batches(&engine, schedule) => Err(failure.into()),
        done = all_done => done,
    }
}

async fn player(
    server: impl GameServer,
    engine: Engine,
    ops: Ops,
    started: Instant,
    number: usize,
    task: Task,
) -> Result<(), Error> {
    for (turn, (due_ms, change)) in task.into_iter().enumerate() {
        sleep_until(started + Duration::from_millis(due_ms)).await;
        let id = format!("{}-{number}.{turn}", change.class.name());
        let mut operation = ops.op(&id).class(change.class.name());
        // A critical command shows in the ledger, and any other only in the value that it leaves.
        if let (Mechanism::Batched | Mechanism::Never, [edit]) = (change.class.mechanism(), &change.edits[..]) {
            let value = engine.get(&edit.entity, &edit.field) + edit.amount;
            operation = operation.put(key(&edit.entity, &edit.field), value);
        }
        match operation.run_async(server.execute(&engine, &id, &change)).await {
            Ok(()) | Err(Error::TimedOut) => {}
            Err(stopped) => return Err(stopped),
        }
    }
    Ok(())
}

pub(super) fn key(entity: &str, field: &str) -> String {
    format!("{entity}.{field}")
}

/// A disk with the scenario's latency and the script's stalls.
fn syncer(ops: &Ops, opened: Arc<OnceLock<Instant>>, stalls: Vec<Range<u64>>) -> Syncer {
    let ops = ops.clone();
    Arc::new(move |file| {
        let started = *opened.get_or_init(Instant::now);
        let (ops, now_ms) = (ops.clone(), started.elapsed().as_millis() as u64);
        let free_ms = stalls.iter().find(|stall| stall.contains(&now_ms)).map_or(now_ms, |stall| stall.end);
        Box::pin(async move {
            sleep_until(started + Duration::from_millis(free_ms)).await;
            ops.sync(|| file.sync_data()).await
        })
    })
}
