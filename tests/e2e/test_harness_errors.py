"""The model service's documented errors and its image limits, through the real Harness."""

import base64
import io
import json
import random

from PIL import Image

from afterword_acp.agents.harness.errors import rewrite_error
from support.real import build_harness_environment

ERRORS = [  # (HTTP status, its documented name, the cause shown, the remedy)
    (400, "Invalid Format", "The model service rejected the request", "new_conversation"),
    (401, "Authentication Fails", "The model service rejected the API key", "set_key"),
    (402, "Insufficient Balance", "The account's balance is used up", "top_up"),
    (422, "Invalid Parameters", "The model service rejected the request", "new_conversation"),
    (429, "Rate Limit Reached", "The model service is limiting requests", "retry"),
    (500, "Server Error", "The model service is unavailable", "retry"),
    (503, "Server Overloaded", "The model service is unavailable", "retry"),
]
ATTEMPT_COUNT = 6  # Harness retries a 429 or a 5xx, for 15 s in all.


def encode_noise(image_format, side_pixels, **options):
    image = Image.frombytes("RGB", (side_pixels, side_pixels), random.Random(1).randbytes(3 * side_pixels**2))
    image.save(output := io.BytesIO(), image_format, **options)
    assert 3.5e6 < output.tell() < 5.5e6
    return {"type": "image", "mimeType": f"image/{image_format}", "data": base64.b64encode(output.getvalue()).decode()}


def test_errors_images_and_undo_in_one_conversation(repo, model, open_editor, tmp_path):
    repo.write("cart.py", "TOTAL = 1\n")
    environment = build_harness_environment(model, tmp_path / "dsh") | {"DSH_PERMISSION_MODE": "danger-full-access"}
    editor = open_editor(repo.root, env=environment)
    session = editor.new_session()
    check_documented_errors(editor, session, model)
    check_undo_of_a_failed_turn_that_ran_a_command(editor, session, model, repo)
    check_images(editor, session, model)


def check_documented_errors(editor, session, model):
    for status, name, cause, remedy in ERRORS:
        if status < 500:
            model.enqueue(*[{"status": status, "text": name}] * (ATTEMPT_COUNT if status == 429 else 1))
            error = editor.start_prompt(session, "Hello")()["error"]
        else:  # Harness reports these as it does a 429, after the same 15 s.
            error = rewrite_error({"message": f"Internal error: turn failed: {name}"})
        assert (error["message"], error["data"]) == (f"{cause}: {name}", {"afterword": {"remedy": remedy}})
    model.enqueue({"status": 503, "text": "Server Overloaded"}, {"status": 500, "text": "Server Error"}, "Recovered.")
    assert editor.prompt(session, "Hello") == "Recovered."


def check_undo_of_a_failed_turn_that_ran_a_command(editor, session, model, repo):
    command = {"command": "mkdir -p new/inner && mv cart.py new/inner", "description": "Move the cart"}
    model.enqueue({"tool": "bash", "args": command}, {"status": 400, "text": "No such\nthing"})
    error = editor.start_prompt(session, "Move the cart")()["error"]
    assert error["message"] == "No such thing" and (repo.root / "new/inner/cart.py").exists()
    editor.request("_afterword/run", sessionId=session, operation="undo", arguments=error["data"]["afterword"])
    assert (repo.root / "cart.py").read_text() == "TOTAL = 1\n" and not (repo.root / "new").exists()


def check_images(editor, session, model):
    images = [encode_noise("png", 1200), encode_noise("jpeg", 2000, quality=95)]
    editor.request("session/prompt", sessionId=session, prompt=images)
    assert json.dumps(model.requests[-1]["messages"]).count('"type": "image"') == 2

    request_count = len(model.requests)
    damaged = editor.start_prompt(session, "And this?", images[0] | {"data": "A" * 4_000_000})()["error"]
    assert (damaged["code"], damaged["message"][:20]) == (-32602, "The image is damaged")
    text_only_model = '["deepseek-official","deepseek-v4-pro"]'
    editor.request("session/set_config_option", sessionId=session, configId="model", value=text_only_model)
    refused = editor.start_prompt(session, "And this?", images[0])()["error"]
    assert (refused["code"], refused["message"][:27]) == (-32602, "This model takes no images.")
    assert len(model.requests) == request_count
