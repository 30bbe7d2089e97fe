//! SPA and smoothed SPA, as one selection loop that is stepped from outside.

use faer::Mat;
use nnls_core::{Input, Status};

use crate::exchange::{Column, Keep, Reply, Request};
use crate::projector::Projector;
use crate::{Aggregate, Error, Method, Settings, Shortfall, Vertices};

/// SPA's squared distances within this relative margin of the largest are tied.
const TIE: f64 = 1e-6;
/// A squared distance this small, next to the largest squared norm, is no new direction. It is well
/// above the rounding of data that was stored as `f32`.
const EXHAUSTED: f64 = 1e-11;

/// The state of an extraction between two requests. It holds nothing per column of the data.
#[derive(Clone, Debug)]
pub struct Extraction {
    rank: usize,
    /// What ran, with `p` filled in.
    method: Method,
    /// Whether a group that adds no direction gives way to its first column.
    falls_back: bool,
    vertices: Vec<Vertex>,
    /// The span of the vertices.
    projector: Projector,
    /// The span of one column of the data per vertex. A median leaves the span of the data, so
    /// only this shows that the data has as many directions as there are vertices.
    witnesses: Projector,
    /// The distance below which there is no new direction; known after the first reply.
    negligible: f64,
    next: Option<(Request, Step)>,
    status: Status,
    shortfall: Option<Shortfall>,
}

#[derive(Clone, Debug)]
struct Vertex {
    values: Vec<f64>,
    group: Vec<usize>,
}

/// What the pending request is for.
#[derive(Clone, Debug)]
enum Step {
    Lead,
    Witness { leader: Column },
    Group { leader: Column, aggregate: Aggregate },
    Aggregate { leader: Column, aggregate: Aggregate, group: Vec<usize> },
}

impl Extraction {
    /// Begins the search for `rank` vertices in data of this total `shape`.
    ///
    /// # Errors
    /// If the shape is empty, or allows no such rank or `p`.
    pub fn new(shape: (usize, usize), rank: usize, settings: &Settings) -> Result<Self, Error> {
        let (rows, cols) = shape;
        if rows == 0 || cols == 0 {
            return Err(nnls_core::Error::Empty { input: Input::Data, rows, cols }.into());
        }
        if !(1..=rows.min(cols)).contains(&rank) {
            return Err(Error::Rank { rank, rows, cols });
        }
        let p = settings.method.group_size(cols, rank);
        if !(1..=cols).contains(&p) {
            return Err(Error::GroupSize { p, cols });
        }
        let method = match settings.method {
            Method::Spa => Method::Spa,
            Method::Auto => Method::Sspa { p: Some(p), aggregate: Aggregate::Median },
            Method::Sspa { aggregate, .. } => Method::Sspa { p: Some(p), aggregate },
        };
        let mut extraction = Self {
            rank,
            method,
            falls_back: settings.method == Method::Auto,
            vertices: Vec::new(),
            projector: Projector::new(rows),
            witnesses: Projector::new(rows),
            negligible: 0.0,
            next: None,
            status: Status::Heuristic,
            shortfall: None,
        };
        extraction.next = extraction.lead();
        Ok(extraction)
    }

    /// What to ask every block next, or `None` when the extraction is over.
    pub fn request(&self) -> Option<&Request> {
        self.next.as_ref().map(|(request, _)| request)
    }

    /// Takes the merged replies of all blocks to the current request.
    ///
    /// # Panics
    /// If the reply's columns have another number of rows than the data.
    pub fn advance(&mut self, reply: Reply) {
        let Some((_, step)) = self.next.take() else { return };
        let mut columns = reply.columns;
        if let Some(status) = reply.stopped {
            return self.complete(status, columns);
        }
        self.next = match step {
            _ if columns.is_empty() => self.fall_short(Shortfall::RankDeficient),
            Step::Lead => columns.pop().and_then(|leader| self.follow(leader)),
            Step::Witness { leader } => {
                self.witnesses.absorb(&columns[0].values, 0.0);
                self.surround(leader)
            }
            Step::Group { leader, aggregate } => {
                let group: Vec<usize> = columns.iter().map(|column| column.index).collect();
                let mut indices = group.clone();
                indices.sort_unstable();
                Some((Request::Fetch { indices }, Step::Aggregate { leader, aggregate, group }))
            }
            Step::Aggregate { leader, aggregate, group } => {
                let values = aggregate_rows(&columns, aggregate);
                if self.projector.absorb(&values, self.negligible) {
                    self.vertices.push(Vertex { values, group });
                    self.lead()
                } else if self.falls_back {
                    self.take(leader)
                } else {
                    self.fall_short(Shortfall::GroupsOverlap)
                }
            }
        };
    }

    /// The number of vertices so far.
    pub fn found(&self) -> usize {
        self.vertices.len()
    }

    /// The vertices so far. If a request is still open, their status is [`Status::Cancelled`].
    pub fn finish(self) -> Vertices {
        let vertices = self.vertices;
        Vertices {
            w: Mat::from_fn(self.projector.rows(), vertices.len(), |i, k| vertices[k].values[i]),
            groups: vertices.into_iter().map(|vertex| vertex.group).collect(),
            method: self.method,
            status: if self.next.is_some() { Status::Cancelled } else { self.status },
            shortfall: self.shortfall,
        }
    }

    /// Asks for the column that leads to the next vertex, if one is wanted.
    fn lead(&self) -> Option<(Request, Step)> {
        let keep = match self.method {
            Method::Spa => Keep::Tied((1.0 - TIE).sqrt()),
            _ => Keep::Top(1),
        };
        (self.found() < self.rank).then(|| (self.farthest(&self.projector, keep), Step::Lead))
    }

    fn follow(&mut self, leader: Column) -> Option<(Request, Step)> {
        if self.vertices.is_empty() {
            self.negligible = EXHAUSTED.sqrt() * leader.norm;
        }
        if self.method == Method::Spa || self.witnesses.absorb(&leader.values, self.negligible) {
            return self.surround(leader);
        }
        Some((self.farthest(&self.witnesses, Keep::Top(1)), Step::Witness { leader }))
    }

    /// Asks for the group around `leader`, if the method has groups.
    fn surround(&mut self, leader: Column) -> Option<(Request, Step)> {
        match (self.method, self.projector.direction(&leader.values, 0.0)) {
            (Method::Sspa { p: Some(count @ 2..), aggregate }, Some(direction)) => {
                Some((Request::Along { direction, count }, Step::Group { leader, aggregate }))
            }
            _ => self.take(leader),
        }
    }

    /// Makes one column a vertex.
    fn take(&mut self, column: Column) -> Option<(Request, Step)> {
        if !self.projector.absorb(&column.values, 0.0) {
            return self.fall_short(Shortfall::RankDeficient);
        }
        self.vertices.push(Vertex { values: column.values, group: vec![column.index] });
        self.lead()
    }

    /// Picks the missing vertices among the few columns that stopped blocks have sent.
    fn complete(&mut self, status: Status, mut spare: Vec<Column>) {
        self.status = status;
        let missing = self.rank - self.found();
        for pick in self.projector.absorb_farthest(&spare, missing, EXHAUSTED) {
            let Column { index, values, .. } = std::mem::take(&mut spare[pick]);
            self.vertices.push(Vertex { values, group: vec![index] });
        }
    }

    fn farthest(&self, from: &Projector, keep: Keep) -> Request {
        Request::Farthest {
            basis: from.basis().as_ref().to_owned(),
            at_least: self.negligible,
            keep,
        }
    }

    fn fall_short(&mut self, reason: Shortfall) -> Option<(Request, Step)> {
        self.shortfall = Some(reason);
        None
    }
}

fn aggregate_rows(columns: &[Column], aggregate: Aggregate) -> Vec<f64> {
    let mut entries = Vec::with_capacity(columns.len());
    let of_row = |row: usize| {
        entries.clear();
        entries.extend(columns.iter().map(|column| column.values[row]));
        aggregate.of(&mut entries)
    };
    (0..columns[0].values.len()).map(of_row).collect()
}
