// Asking for a token, when the daemon wants one.

import { call, hasStatus, token } from "./api.js";
import { fill, h } from "./dom.js";
import { checkField, failure, field, notice } from "./widgets.js";

/** @param {() => void} onSignedIn */
export function showSignIn(onSignedIn) {
  const report = h("div", "", token.get() && notice("warning", "Your token is no longer valid."));
  token.forget();
  const secret = h("input", {
    type: "password",
    autocomplete: "current-password",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
  });
  const stay = h("input", { type: "checkbox" });

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    token.set(secret.value.trim(), stay.checked);
    try {
      await call("tables");
      onSignedIn();
    } catch (error) {
      token.forget();
      const unknown = "This daemon doesn't know that token. It may have been revoked.";
      fill(report, hasStatus(error, 401) ? notice("error", unknown) : failure(error));
    }
  }

  document.title = "Sign in · Tabledock";
  const hint = h(
    "span",
    "",
    "An admin makes one with ",
    h("code", "", "tabledock token create"),
    ".",
  );
  const form = h(
    "form",
    { class: "card stack", onsubmit },
    h("img", { src: "/assets/icon.svg", alt: "", width: 40, height: 40 }),
    h("h1", "", "Sign in to Tabledock"),
    field("Token", secret, hint),
    checkField("Stay signed in on this browser", stay),
    report,
    h("button", "primary", "Sign in"),
  );
  fill(document.body, h("main", "signin", form));
  secret.focus();
}
