//! How much time a set of spans covers, in flat memory.
//!
//! Once there are many, the oldest are folded into pieces that know only how much of them is
//! covered. The result is exact unless a span then still ends or begins inside such a piece, which
//! takes one that comes tens of thousands late. Its overlap with the piece is then estimated.

use hsaprof_trace::Span;

const MAX_PIECES: usize = 1 << 15;

#[derive(Default)]
pub struct Coverage {
    /// In order, and apart.
    pieces: Vec<Piece>,
    new: Vec<Span>,
}

#[derive(Clone, Copy)]
struct Piece {
    span: Span,
    covered_ns: u64,
}

impl Piece {
    fn part(self, start_ns: u64, end_ns: u64) -> Option<Self> {
        let span = Span::new(
            start_ns.max(self.span.start_ns),
            end_ns.min(self.span.end_ns),
        );
        let share = u128::from(self.covered_ns) * u128::from(span.duration_ns());
        (span.duration_ns() > 0).then(|| Self {
            span,
            covered_ns: (share / u128::from(self.span.duration_ns())) as u64,
        })
    }
}

impl Coverage {
    pub fn add(&mut self, span: Span) {
        if span.duration_ns() > 0 {
            self.new.push(span);
        }
        if self.new.len() >= MAX_PIECES / 2 {
            self.settle();
        }
    }

    pub fn within(&mut self, window: Span) -> u64 {
        self.settle();
        let parts = (self.pieces.iter()).filter_map(|it| it.part(window.start_ns, window.end_ns));
        parts.map(|part| part.covered_ns).sum()
    }

    fn settle(&mut self) {
        let mut new = std::mem::take(&mut self.new);
        new.sort_unstable();
        new.dedup_by(|next, last| {
            let is_joined = next.start_ns <= last.end_ns;
            last.end_ns = last.end_ns.max(if is_joined { next.end_ns } else { 0 });
            is_joined
        });

        let mut pieces = Vec::with_capacity(self.pieces.len() + 2 * new.len());
        let mut later = &new[..];
        for &piece in &self.pieces {
            while later
                .first()
                .is_some_and(|it| it.end_ns <= piece.span.start_ns)
            {
                later = &later[1..];
            }
            let mut from_ns = 0;
            for span in later
                .iter()
                .take_while(|it| it.start_ns < piece.span.end_ns)
            {
                pieces.extend(piece.part(from_ns, span.start_ns));
                from_ns = span.end_ns;
            }
            pieces.extend(if from_ns == 0 {
                Some(piece)
            } else {
                piece.part(from_ns, u64::MAX)
            });
        }
        pieces.extend(new.iter().map(|&span| Piece {
            span,
            covered_ns: span.duration_ns(),
        }));
        pieces.sort_by_key(|piece| piece.span);

        if pieces.len() > 2 * MAX_PIECES {
            let (old, recent) = pieces.split_at(pieces.len() - MAX_PIECES);
            let folded = old.chunks(4).map(|run| Piece {
                span: Span::new(run[0].span.start_ns, run[run.len() - 1].span.end_ns),
                covered_ns: run.iter().map(|piece| piece.covered_ns).sum(),
            });
            pieces = folded.chain(recent.iter().copied()).collect();
        }
        self.pieces = pieces;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: Span = Span {
        start_ns: 0,
        end_ns: u64::MAX,
    };

    #[test]
    fn overlaps_count_once_in_any_order() {
        let mut coverage = Coverage::default();
        for (start, end, covered) in [
            (50, 60, 10),
            (10, 30, 30),
            (20, 55, 50),
            (12, 14, 50),
            (9, 3, 50),
        ] {
            coverage.add(Span::new(start, end));
            assert_eq!(coverage.within(ALL), covered);
        }
        assert_eq!(coverage.within(Span::new(0, 25)), 15);
    }

    #[test]
    fn a_long_run_stays_small_and_exact_even_under_a_late_kernel() {
        let mut coverage = Coverage::default();
        for n in (0..150_000).flat_map(|pair| [2 * pair + 1, 2 * pair]) {
            coverage.add(Span::new(100 + 10 * n, 103 + 10 * n));
        }
        assert_eq!(coverage.within(ALL), 900_000);
        assert!(coverage.pieces.len() <= 2 * MAX_PIECES);
        coverage.add(Span::new(50, 2_999_000));
        assert_eq!(coverage.within(ALL), 2_998_950 + 3 * 110);
    }
}
