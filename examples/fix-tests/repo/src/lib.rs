//! Splits a bill among friends.

/// Each person's share of `cents`. The shares add up to the bill and differ by at most a cent,
/// with the larger ones first.
///
/// # Panics
///
/// If there is nobody to pay.
pub fn split(cents: u64, people: u64) -> Vec<u64> {
    let (share, left_over) = (cents / people, cents % people);
    (1..=people)
        .map(|person| share + u64::from(person < left_over))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn an_even_bill_gives_equal_shares() {
        assert_eq!(split(900, 3), [300, 300, 300]);
    }

    #[test]
    fn no_cent_is_lost() {
        assert_eq!(split(1001, 3), [334, 334, 333]);
    }
}
