//! Running a scenario from a `#[test]`.

use std::cell::RefCell;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use lastwrite_reports::{ScenarioReport, Verdict, text};

use super::child::{self, Greeting};
use crate::engine::{self, Host, Plan};
use crate::error::{Error, Result};
use crate::regressions::Regressions;
use crate::replay::Request;
use crate::scenario::{Body, Scenario};
use crate::settings::Settings;

thread_local! {
    /// What this test's earlier scenarios gave, as JSON. A relaunched test is handed them in place of running those
    /// again, so that it takes the same path to the scenario that it is to serve.
    static EARLIER: RefCell<Arc<Vec<String>>> = RefCell::default();
}

// Each of these reads files, which costs as much as a small scenario.
static JOBS: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
static OUTPUT: LazyLock<PathBuf> = LazyLock::new(output_folder);

impl Scenario {
    /// Runs the scenario, and panics with the findings unless it passes or is not applicable.
    #[track_caller]
    pub fn check(self) {
        match self.run_with(Regressions::of_test(true)) {
            Ok(report) if report.verdict <= Verdict::Pass && !report.sync_audits.is_empty() => {
                println!("{}", anstream::adapter::strip_str(&text::scenario(&report)));
            }
            Ok(report) if report.verdict <= Verdict::Pass => {}
            Ok(report) => panic!("\n{}", anstream::adapter::strip_str(&text::scenario(&report))),
            Err(error) => panic!("lastwrite: {error}"),
        }
    }

    /// Runs the scenario and returns its report, whatever the verdict.
    pub fn run(self) -> std::result::Result<ScenarioReport, Error> {
        self.run_with(Regressions::of_test(false))
    }

    fn run_with(self, regressions: Regressions) -> Result<ScenarioReport> {
        let earlier = EARLIER.with_borrow(Clone::clone);
        let result = match Greeting::received() {
            Some(Greeting::Test(results)) => match (results.get(earlier.len()), &self.body) {
                (Some(result), _) => serde_json::from_str(result).map_err(|error| Error::Bug(error.to_string()))?,
                (None, Body::Rust(closures)) => child::serve(closures),
                (None, _) => Err(Error::Usage("the test took another path when it was started again".to_owned())),
            },
            _ => self.run_here(earlier, regressions),
        };
        let json = serde_json::to_string(&result).map_err(|error| Error::Bug(error.to_string()))?;
        EARLIER.with_borrow_mut(|earlier| Arc::make_mut(earlier).push(json));
        result
    }

    fn run_here(self, earlier: Arc<Vec<String>>, regressions: Regressions) -> Result<ScenarioReport> {
        let seed = env::var("LASTWRITE_SEED").ok().map(|seed| crate::seed::parse(&seed)).transpose();
        let seed = seed.map_err(|why| Error::Usage(format!("LASTWRITE_SEED: {why}")))?;
        let test = std::thread::current().name().filter(|name| *name != "main").map(str::to_owned);
        let plan = Plan {
            spread: engine::Spread::default(),
            overrides: Settings { seed, ..Settings::default() },
            jobs: *JOBS,
            output: OUTPUT.clone(),
            regressions,
        };
        let host = Host::Test { name: test, earlier };
        if let Some(request) = replay_request(&plan.output)
            && let Some(report) = crate::replay::in_test(&request, &self, &host)?
        {
            return Ok(report);
        }
        let mut reports = engine::run_in(&host, &[self], &plan, &engine::Silent)?;
        reports.pop().ok_or_else(|| Error::Bug("a scenario gave no report".to_owned()))
    }
}

fn replay_request(output: &Path) -> Option<Request> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty());
    let (keep, rerun) = (set("LASTWRITE_KEEP").map(PathBuf::from), set("LASTWRITE_RERUN").is_some_and(|it| it != "0"));
    Some(Request {
        case: set("LASTWRITE_REPLAY")?.into(),
        keep,
        rerun,
        output: output.to_owned(),
        ..Request::default()
    })
}

/// `lastwrite` in the build folder that holds this test, so that nothing is written among the sources.
fn output_folder() -> PathBuf {
    let executable = env::current_exe().unwrap_or_default();
    let target = executable.ancestors().find(|folder| folder.join("CACHEDIR.TAG").exists());
    target.map_or_else(env::temp_dir, Path::to_path_buf).join("lastwrite")
}
