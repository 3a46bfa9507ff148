//! What a provider refuses cannot end a run, or ends it with the true cause.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use dizgin::{Attachment, Media, MediaType, Output, ToolSpec, UserMessage};

use crate::support::*;

fn png(width: u32, height: u32) -> Media {
    let mut bytes = Cursor::new(Vec::new());
    let picture = image::DynamicImage::new_luma8(width, height);
    picture.write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    Media::new(MediaType::Png, BASE64_STANDARD.encode(bytes.into_inner()))
}

fn pdf() -> Media {
    Media::new(MediaType::Pdf, BASE64_STANDARD.encode("%PDF-1.4\n1 0 obj <</Type /Page>> endobj\n"))
}

fn with_file(media: Media) -> UserMessage {
    UserMessage { text: "Read it.".into(), attachments: vec![Attachment::Media(media)] }
}

/// An agent whose tool `shoot` returns these.
fn returning(mock: &Mock, media: Vec<Media>) -> AgentBuilder {
    let spec = ToolSpec::new("shoot", "A tool.", json!({"type": "object"}).into());
    let shoot = Tool::from_spec(spec, move |input, _| {
        std::future::ready(Ok(Output { text: input.to_string(), media: media.clone() }))
    });
    let memory = Memory { summarize_at_tokens: 1_000_000, ..Memory::default() };
    Agent::new(mock.clone()).tool(shoot.read()).memory(memory).max_usd("100")
}

fn pictures_sent_last(mock: &Mock) -> usize {
    sent(mock).last().unwrap().to_string().matches(r#""type":"image""#).count()
}

#[tokio::test]
async fn a_tools_pictures_are_scaled_to_fit_however_many_there_are() {
    for pictures in [vec![png(800, 9500)], vec![png(2100, 40); 21]] {
        let (mock, count) = (mock([call("shoot", "a"), done()]), pictures.len());
        let outcome = run(returning(&mock, pictures)).await;
        assert_eq!((outcome.status, pictures_sent_last(&mock)), (Status::Answered, count));
    }
}

#[tokio::test]
async fn an_attached_photo_of_nine_megabytes_is_scaled_to_fit() {
    let mut pixels = vec![0; 1750 * 1750 * 3];
    fastrand::Rng::with_seed(1).fill(&mut pixels);
    let photo = image::DynamicImage::from(image::RgbImage::from_raw(1750, 1750, pixels).unwrap());
    let mut bytes = Cursor::new(Vec::new());
    photo.write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    assert!(bytes.get_ref().len() > 9_000_000);

    let mock = mock([done()]);
    let photo = Media::new(MediaType::Png, BASE64_STANDARD.encode(bytes.into_inner()));
    let outcome = Agent::new(mock.clone()).build().unwrap().run(with_file(photo)).await.unwrap();
    assert_eq!((outcome.status, pictures_sent_last(&mock)), (Status::Answered, 1));
}

#[tokio::test]
async fn pictures_that_one_request_cannot_hold_are_left_out_before_it_is_sent() {
    for (each, steps) in [(130, 1), (40, 4)] {
        let mock = mock((0..steps).map(|n| call("shoot", n).thinking("")).chain([done()]));
        let outcome = run(returning(&mock, vec![png(8, 8); each])).await;
        assert_eq!((outcome.status, sent(&mock).len()), (Status::Answered, steps + 1));
        assert!((40..=100).contains(&pictures_sent_last(&mock)));
        assert_has(sent(&mock).last().unwrap(), "left out");
    }
}

/// A model that refuses every request with a PDF.
fn refusing_pdfs(steps: Vec<Step>) -> Mock {
    Mock::from_fn(move |request| {
        let has_pdf = request.json().to_string().contains("application/pdf");
        let attempts = if has_pdf { request.cue.attempt as usize + 1 } else { 0 };
        let step = steps[request.cue.index as usize].clone();
        after(vec![rejection(400, "The file is encrypted."); attempts], step)
    })
}

#[tokio::test]
async fn a_tools_pdf_that_gets_a_400_becomes_a_note() {
    let mock = refusing_pdfs(vec![call("shoot", "a").thinking("Look."), done()]);
    assert_eq!(run(returning(&mock, vec![pdf()])).await.status, Status::Answered);
    assert_has(result(&mock, 2), "left out");
    assert_has(&sent(&mock)[2], "Look.");
}

#[tokio::test]
async fn a_refused_attachment_fails_the_run_and_is_left_out_once_a_new_message_comes() {
    let agent = Agent::new(refusing_pdfs(vec![done()])).build().unwrap();
    let failed = agent.run(with_file(pdf())).await.unwrap();
    assert_has(failed.reason.as_ref().unwrap(), "encrypted");
    assert_eq!(agent.resume(&failed.run).await.unwrap().status, Status::Failed);
    assert_eq!(agent.resume(&failed.run).say("Guess.").await.unwrap().status, Status::Answered);
    assert_eq!(cause(&failed), "attachment");
}

#[tokio::test(start_paused = true)]
async fn a_pdf_is_answered_after_a_failed_count_and_where_there_is_no_count() {
    let models =
        [mock([done()]).count_faults([Fault::status(529)]).into(), on_chat(mock([done()])).0];
    for model in models {
        let outcome = Agent::new(model).build().unwrap().run(with_file(pdf())).await.unwrap();
        assert_eq!(outcome.reason, None);
    }
}

#[tokio::test]
async fn a_gateways_413_on_a_small_prompt_is_given_in_its_own_words() {
    let refused = after(vec![rejection(413, "Over the plan's 1 KB."); 3], done());
    let mock = mock([call("page", "a"), refused]);
    let outcome = run(World::default().agent(mock.clone())).await;
    assert_eq!((outcome.status, sent(&mock).len()), (Status::Failed, 2));
    assert_has(outcome.reason.unwrap(), "Over the plan's 1 KB.");
}

#[tokio::test]
async fn a_reply_that_the_window_cuts_is_not_blamed_on_max_tokens() {
    let model = on_chat(mock([done().fill_tokens(1500)])).0.context_window(4096);
    let outcome = Agent::new(model).build().unwrap().run("word ".repeat(2000)).await.unwrap();
    assert_eq!(outcome.status, Status::ContextLimit);
    assert_has(outcome.reason.unwrap(), "context window");
}
