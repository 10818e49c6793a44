//! What queries 4 and 7 keep for a window.

use std::cmp::Ordering;

use stream_dsl::Record;
use stream_dsl::windows::Aggregate;

/// The mean of the prices in pairs of a category and a price.
pub struct MeanPrice;

impl Aggregate<(usize, usize)> for MeanPrice {
    type Accumulator = (usize, usize);
    type Output = usize;

    fn add(&self, so_far: &mut (usize, usize), (_, price): (usize, usize)) {
        self.merge(so_far, (price, 1));
    }

    fn merge(&self, so_far: &mut (usize, usize), (sum, count): (usize, usize)) {
        *so_far = (so_far.0 + sum, so_far.1 + count);
    }

    fn result(&self, (sum, count): (usize, usize)) -> usize {
        sum / count
    }
}

/// All the offers that have the highest price, which the function reads.
pub struct Highest<F>(pub F);

impl<T: Record, F: Fn(&T) -> usize + Send + Sync + 'static> Aggregate<T> for Highest<F> {
    type Accumulator = Vec<T>;
    type Output = Vec<T>;

    #[inline]
    fn add(&self, highest: &mut Vec<T>, offer: T) {
        match highest.first().map(|best| self.0(&offer).cmp(&self.0(best))) {
            Some(Ordering::Less) => {}
            Some(Ordering::Greater) => *highest = vec![offer],
            Some(Ordering::Equal) | None => highest.push(offer),
        }
    }

    fn merge(&self, highest: &mut Vec<T>, others: Vec<T>) {
        others.into_iter().for_each(|offer| self.add(highest, offer));
    }

    fn result(&self, highest: Vec<T>) -> Vec<T> {
        highest
    }
}
