use std::fs;

use dizgin::Effect;
use dizgin::tools::data::save;
use serde_json::json;

use crate::calling::{fails, ok};

#[tokio::test]
async fn saving_is_a_write_that_creates_and_then_replaces_one_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("özet.md");
    let tool = save("save", "Saves it.", &path).unwrap();
    assert_eq!(tool.spec().effect, Effect::Write);
    for (verb, text) in [("Creates", "Ahri güçlendi.\n"), ("Replaces", "Lux")] {
        assert!(tool.preview_of(&json!({"text": text})).unwrap().starts_with(verb));
        ok(&tool, json!({"text": text})).await;
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn a_reader_never_sees_half_a_save() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("summary.md");
    let texts = ["a".repeat(1 << 20), "b".repeat(1 << 19)];
    fs::write(&path, &texts[0]).unwrap();
    let tool = save("save", "Saves it.", &path).unwrap();
    let inputs = texts.clone().map(|text| json!({"text": text}));
    let saving = tokio::spawn(async move {
        for input in inputs.into_iter().cycle().take(20) {
            ok(&tool, input).await;
        }
    });
    while !saving.is_finished() {
        assert!(texts.contains(&fs::read_to_string(&path).unwrap()));
        tokio::task::yield_now().await;
    }
    saving.await.unwrap();
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_stays_a_link_and_a_private_file_stays_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [link, file] = ["link", "file"].map(|name| folder.path().join(name));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    symlink("file", &link).unwrap();
    ok(&save("save", "Saves it.", &link).unwrap(), json!({"text": "new"})).await;
    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(&file).unwrap(), "new");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn a_read_only_file_is_left_as_it_is() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "old").unwrap();
    let mut permissions = file.path().metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&file, permissions).unwrap();
    fails(&save("save", "Saves it.", &file).unwrap(), json!({"text": "new"}), "read-only").await;
    assert_eq!(fs::read_to_string(&file).unwrap(), "old");
}

#[test]
fn a_path_that_cannot_be_saved_to_is_refused_before_any_call() {
    let folder = tempfile::tempdir().unwrap();
    for (path, expected) in [("missing/summary.md", "folder is missing"), ("", "not a plain file")]
    {
        let error = save("save", "Saves it.", folder.path().join(path)).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
