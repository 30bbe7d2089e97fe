//! Times whole problems beside their peers. Run it through `cargo xtask bench`.

mod check;
mod data;
mod peer;
mod rows;
mod table;

use std::error::Error;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Parser;
use conefit::nnls::ThreadPoolBuilder;
use conefit::{Budget, nnls, separable, sparse};

use crate::check::Answer;
use crate::data::{Problem, Sources};
use crate::rows::{ROWS, Row, Task};
use crate::table::Line;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// For us, and in `peers.py` for every peer.
const THREADS: usize = 2;
/// Turns that each side takes. Its best turn counts, so that a slow spell of the machine, or a
/// process whose threads landed on one core, flatters neither.
const TURNS: usize = 5;
/// The least time and number of calls in a turn, after one call that is not timed.
const TURN: (Duration, usize) = (Duration::from_millis(250), 3);

/// A call of more seconds than this is timed once.
const ONCE: f64 = 5.0;

#[derive(Parser)]
struct Arguments {
    /// Run only the rows whose names contain this.
    #[arg(default_value = "")]
    filter: String,
    /// A Python that has conefit and the peers. Without it, only the Rust times are printed.
    #[arg(long)]
    python: Option<PathBuf>,
    /// A Python that has adelie, which needs an older NumPy.
    #[arg(long)]
    adelie: Option<PathBuf>,
    /// Rewrite these rows in docs/performance.md.
    #[arg(long)]
    write: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let sources = Sources::find();
    if !sources.is_public() {
        println!("No public data (set CONEFIT_DATA): running seeded stand-ins of the same shapes.");
    }
    if arguments.python.is_none() {
        println!("No Python with the peers: printing our own times only.");
    }
    if arguments.write && (arguments.python.is_none() || !sources.is_public()) {
        return Err("--write needs the public data and the peers".into());
    }
    let rows: Vec<&Row> = ROWS.iter().filter(|row| row.name.contains(&arguments.filter)).collect();
    if rows.is_empty() {
        return Err(format!("no row's name contains {:?}", arguments.filter).into());
    }
    println!("{}", table::HEADER);
    let mut lines = Vec::new();
    for row in rows {
        let line = measure(row, &(row.problem)(&sources)?, &arguments, sources.is_public())?;
        println!("{line}");
        lines.push(line);
    }
    if arguments.write { table::rewrite(&lines) } else { Ok(()) }
}

fn measure(
    row: &'static Row,
    problem: &Problem,
    arguments: &Arguments,
    is_public: bool,
) -> Result<Line> {
    let pool = ThreadPoolBuilder::new().num_threads(THREADS).build()?;
    let budget =
        Budget { threads: NonZeroUsize::new(THREADS), pool: Some(&pool), ..Budget::default() };
    let answer = solve(row.task, problem, &budget)?;
    check::alone(row.task, problem, &answer).map_err(|why| format!("{}: {why}", row.name))?;
    let session = arguments.python.as_ref().map(|_| peer::Session::new(problem)).transpose()?;
    let peers =
        if row.peer.function.starts_with("adelie") { &arguments.adelie } else { &arguments.python };
    let (mut ours, mut from_python, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
    for turn in 0..TURNS {
        let (begun, mut times) = (Instant::now(), Vec::new());
        solve(row.task, problem, &budget)?;
        while begun.elapsed() < TURN.0 || times.len() < TURN.1 {
            let start = Instant::now();
            std::hint::black_box(solve(row.task, problem, &budget)?);
            times.push(start.elapsed().as_secs_f64());
        }
        ours.extend(median(times));
        for (python, call, times, is_ours) in [
            (&arguments.python, row.task.in_python(), &mut from_python, true),
            (peers, row.peer.call(row.task), &mut theirs, false),
        ] {
            let (Some(session), Some(python)) = (&session, python) else { continue };
            if times.first().is_some_and(|&seconds| seconds > ONCE) {
                continue;
            }
            times.extend(median(session.time(python, &call)?));
            if turn == 0 {
                let check = if is_ours { check::same } else { check::beside };
                check(row.task, problem, &answer, &session.answer()?)
                    .map_err(|why| format!("{}: {why}", row.name))?;
            }
        }
    }
    Ok(Line {
        row,
        rust: best(ours).unwrap_or(f64::NAN),
        python: best(from_python),
        peer: best(theirs),
        has_target: is_public,
    })
}

/// The whole call as a user makes it, from arrays in memory.
fn solve(task: Task, problem: &Problem, budget: &Budget<'_>) -> Result<Answer> {
    let (a, b) = (problem.a.view(), problem.b.view());
    Ok(match task {
        Task::Nnls(sum) => {
            Answer::Fit(nnls::solve(a, b, &nnls::Settings { sum, ..Default::default() }, budget)?)
        }
        Task::Sparse(k) => Answer::Fit(sparse::solve(a, b, &sparse::Settings::new(k), budget)?),
        Task::Salmon(k) => {
            let settings = sparse::Settings::with_sparsity(sparse::Sparsity::Mean { k });
            Answer::Fit(sparse::solve(a, b, &settings, budget)?)
        }
        Task::Unmix => {
            let (settings, abundances) = Default::default();
            Answer::Components(separable::unmix(b, a.ncols(), &settings, &abundances, budget)?.w)
        }
        Task::Extract(method) => Answer::Vertices(separable::extract(
            b,
            a.ncols(),
            &separable::Settings { method },
            budget,
        )?),
    })
}

fn best(medians: Vec<f64>) -> Option<f64> {
    medians.into_iter().reduce(f64::min)
}

fn median(mut times: Vec<f64>) -> Option<f64> {
    times.sort_by(f64::total_cmp);
    times.get(times.len() / 2).copied()
}
