//! A stream gives the same reply however it is split, and the journal can read that reply back.

#![no_main]

use bytes::Bytes;
use dizgin::{Api, Reply, perform};
use dizgin_fuzz::finish;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&first, body)) = data.split_first() else { return };
    let api = if first % 2 == 0 { Api::Anthropic } else { Api::OpenAi };
    let whole = stored_reply(api, body, usize::MAX);
    assert_eq!(whole, stored_reply(api, body, usize::from(first / 2) + 1));
    if let Some(stored) = whole {
        let read: Reply = serde_json::from_str(&stored).expect("a stored reply can be read");
        assert_eq!(serde_json::to_string(&read).expect("a reply encodes"), stored);
    }
});

fn stored_reply(api: Api, body: &[u8], piece_bytes: usize) -> Option<String> {
    let pieces = body.chunks(piece_bytes).map(|piece| Ok(Bytes::copy_from_slice(piece)));
    let reply = finish(perform::assemble(api, futures_util::stream::iter(Vec::from_iter(pieces))));
    Some(serde_json::to_string(&reply.ok()?).expect("a reply encodes"))
}
