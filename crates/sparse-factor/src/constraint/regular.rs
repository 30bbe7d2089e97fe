//! The Generalized Hungarian Method: the support of most energy with at most `k` entries in each line.
//!
//! This is a b-matching of greatest weight. Rows take their entries one at a time, each along a shortest
//! augmenting path. Prices of columns are never negative, so a row's lighter entries cannot lie on a
//! short path: they are sorted and looked at only when the search reaches their bound.
//!
//! Weights are whole numbers. Squared moduli are rounded to 2⁻³⁰ of the largest, which merges the ties
//! that floating point blurs, and less the distance from the diagonal, which then decides among them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use faer::MatMut;
use nnls_core::unit_scale;

use crate::Scalar;

const LEVELS: f64 = (1 << 30) as f64;

/// Zeros all but the best support, whose lines on the shorter side are full if it `is_exact`.
pub(super) fn project<T: Scalar>(matrix: MatMut<'_, T>, k: usize, is_exact: bool) {
    // The lines that search are the columns, which lie together in memory.
    let mut matrix = if matrix.ncols() > matrix.nrows() { matrix.transpose_mut() } else { matrix };
    let (length, count) = matrix.shape();
    let mut kept: Vec<Vec<(usize, T)>> = vec![Vec::new(); count];
    let mut room =
        [vec![k.min(length); count], vec![if is_exact { k } else { k.min(count) }; length]];
    // Entries that are too small to have a weight get the places that are left, at their own scale.
    loop {
        let [lines, places] =
            room.each_ref().map(|room| Vec::from_iter((0..room.len()).filter(|&at| room[at] > 0)));
        let entries = || {
            lines
                .iter()
                .map(|&line| matrix.as_ref().col(line))
                .map(|line| places.iter().map(move |&place| line[place]))
        };
        let larger =
            |most: f64, value: T| most.max(value.parts().0.abs()).max(value.parts().1.abs());
        let scale = unit_scale(entries().map(|line| line.fold(0.0, larger)).fold(0.0, f64::max));
        let mut energies = Vec::with_capacity(lines.len() * places.len());
        entries().for_each(|line| energies.extend(line.map(|value| value.times(scale).energy())));
        let most = energies
            .iter()
            .fold(0.0, |most: f64, &energy| if energy > most { energy } else { most });
        if most == 0.0 {
            break;
        }
        let levels =
            Vec::from_iter(energies.iter().map(|energy| (energy * (LEVELS / most) + 0.5) as u32));
        let unit = 2 * k.min(length) as i128 * (length as i128).pow(2);
        let mut matching = Matching::new(
            levels,
            unit,
            is_exact,
            places.iter().map(|&place| room[1][place]).collect(),
            lines.len(),
        );
        for (at, &line) in lines.iter().enumerate() {
            (0..room[0][line]).take_while(|_| matching.augment(at)).count();
        }
        for (&line, taken) in lines.iter().zip(&matching.taken) {
            for place in taken.iter().map(|&at| places[at]) {
                kept[line].push((place, std::mem::replace(&mut matrix[(place, line)], T::ZERO)));
                (room[0][line], room[1][place]) = (room[0][line] - 1, room[1][place] - 1);
            }
        }
    }
    matrix.fill(T::ZERO);
    for (line, entries) in kept.into_iter().enumerate() {
        entries.into_iter().for_each(|(place, value)| matrix[(place, line)] = value);
    }
}

/// What the search can reach. Among equal distances, the ends of a path come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Node {
    /// A row does without an entry.
    Nothing(usize),
    /// A column with room.
    Free(usize),
    Full(usize),
    Row(usize),
    /// The entries of a row from this one on, by falling weight.
    Rest(usize, usize),
}

struct Matching {
    /// The rounded energies, row after row.
    levels: Vec<u32>,
    /// What one level weighs. It outweighs the distances of all entries together.
    unit: i128,
    is_exact: bool,
    /// Each row's heaviest columns, as far as they are sorted.
    sorted: Vec<Vec<u32>>,
    /// The columns of each row, and the rows and the room of each column.
    taken: Vec<Vec<usize>>,
    owners: Vec<Vec<usize>>,
    room: Vec<usize>,
    /// For rows and for columns. The two of an entry add up to at most its weight if it is taken, and to
    /// at least that if not.
    prices: [Vec<i128>; 2],
    /// Of the last search: the distance of each row and column, what it was reached from, and which were.
    reach: [Vec<(i128, usize)>; 2],
    reached: [Vec<usize>; 2],
    queue: BinaryHeap<Reverse<(i128, Node)>>,
}

impl Matching {
    fn new(levels: Vec<u32>, unit: i128, is_exact: bool, room: Vec<usize>, rows: usize) -> Self {
        let columns = room.len();
        Self {
            levels,
            unit,
            is_exact,
            sorted: vec![Vec::new(); rows],
            taken: vec![Vec::new(); rows],
            owners: vec![Vec::new(); columns],
            room,
            prices: [vec![unit * LEVELS as i128; rows], vec![0; columns]],
            reach: [rows, columns].map(|count| vec![(i128::MAX, 0); count]),
            reached: Default::default(),
            queue: BinaryHeap::new(),
        }
    }

    fn weight(&self, row: usize, column: usize) -> i128 {
        self.unit * i128::from(self.levels[row * self.room.len() + column])
            - row.abs_diff(column) as i128
    }

    /// Gives `start` one entry more, unless it is best without.
    fn augment(&mut self, start: usize) -> bool {
        self.queue.clear();
        self.offer(0, start, (0, 0));
        let (length, end) = loop {
            let Some(Reverse((distance, node))) = self.queue.pop() else {
                unreachable!("there is a way out")
            };
            match node {
                Node::Nothing(_) | Node::Free(_) => break (distance, node),
                Node::Row(row) if distance == self.reach[0][row].0 => {
                    if !self.is_exact {
                        self.queue
                            .push(Reverse((distance + self.prices[0][row], Node::Nothing(row))));
                    }
                    self.scan(row, 0);
                }
                Node::Rest(row, first) => self.scan(row, first),
                Node::Full(column) if distance == self.reach[1][column].0 => {
                    for at in 0..self.owners[column].len() {
                        let row = self.owners[column][at];
                        let slack =
                            self.weight(row, column) - self.prices[0][row] - self.prices[1][column];
                        self.offer(0, row, (distance + slack, column));
                    }
                }
                _ => {}
            }
        };

        let (mut column, mut leaving) = match end {
            Node::Free(column) => (column, None),
            Node::Nothing(row) => (0, Some(row)),
            _ => unreachable!("a path has no other end"),
        };
        while leaving != Some(start) {
            if let Some(row) = leaving {
                column = self.reach[0][row].1;
                self.taken[row].retain(|&it| it != column);
                self.owners[column].retain(|&it| it != row);
                self.room[column] += 1;
            }
            let row = self.reach[1][column].1;
            self.taken[row].push(column);
            self.owners[column].push(row);
            self.room[column] -= 1;
            leaving = Some(row);
        }
        for (side, sign) in [(0, -1), (1, 1)] {
            for at in self.reached[side].drain(..) {
                let distance = std::mem::replace(&mut self.reach[side][at].0, i128::MAX);
                self.prices[side][at] += sign * (length - distance).max(0);
            }
        }
        end != Node::Nothing(start)
    }

    fn offer(&mut self, side: usize, at: usize, way: (i128, usize)) {
        let known = self.reach[side][at].0;
        if way.0 < known {
            self.reached[side].extend((known == i128::MAX).then_some(at));
            self.reach[side][at] = way;
            let node = if side == 0 {
                Node::Row(at)
            } else if self.room[at] > 0 {
                Node::Free(at)
            } else {
                Node::Full(at)
            };
            self.queue.push(Reverse((way.0, node)));
        }
    }

    /// Follows some entries of a row, and leaves the rest in the queue at their bound.
    fn scan(&mut self, row: usize, first: usize) {
        let (count, base) = (self.room.len(), self.reach[0][row].0 + self.prices[0][row]);
        let end = count.min(2 * first + self.taken[row].len() + 3);
        if self.sorted[row].len() < count.min(end + 1) {
            self.sort(row, count.min(4 * end + 4));
        }
        for at in first..end {
            let column = self.sorted[row][at] as usize;
            let distance = base + self.prices[1][column] - self.weight(row, column);
            if distance < self.reach[1][column].0 && !self.taken[row].contains(&column) {
                self.offer(1, column, (distance, row));
            }
        }
        if let Some(&next) = self.sorted[row].get(end) {
            let bound = (base - self.weight(row, next as usize)).max(self.reach[0][row].0);
            self.queue.push(Reverse((bound, Node::Rest(row, end))));
        }
    }

    fn sort(&mut self, row: usize, count: usize) {
        let levels = &self.levels[row * self.room.len()..][..self.room.len()];
        let key = |(column, &level): (usize, &u32)| {
            u64::from(!level) << 32 | (2 * row.abs_diff(column) + usize::from(column > row)) as u64
        };
        let mut keys = Vec::from_iter(levels.iter().enumerate().map(key));
        keys.select_nth_unstable(count - 1);
        keys[..count].sort_unstable();
        let column = |&key: &u64| {
            if key & 1 == 1 {
                row as u32 + (key as u32 >> 1)
            } else {
                row as u32 - (key as u32 >> 1)
            }
        };
        self.sorted[row] = keys[..count].iter().map(column).collect();
    }
}
