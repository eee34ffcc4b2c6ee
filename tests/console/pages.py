"""Uses the console as a browser with no scripts would: it keeps cookies and sends the forms shown."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from werkzeug.datastructures import MultiDict

from tests.support.api import ADMIN_TOKEN

_BLOCKS = {"p", "div", "li", "td", "th", "h1", "h2", "h3", "dt", "dd", "span", "ins", "del", "strong"}


@dataclass
class Form:
    action: str
    values: MultiDict = field(default_factory=MultiDict)
    inputs: set = field(default_factory=set)
    # The name and value that each button sends, by its label.
    buttons: dict = field(default_factory=dict)


class Page(HTMLParser):
    def __init__(self, visitor, response):
        super().__init__()
        self.visitor, self.status, self.headers = visitor, response.status_code, response.headers
        self.path, self.html = response.request.path, response.get_data(as_text=True)
        self.elements, self.forms, self._words, self._text = [], [], [], ""
        self._form = self._open = self._select = None
        self.feed(self.html.replace("\r\n", "\n"))
        self.text = re.sub(r"\s+", " ", "".join(self._words))

    def all(self, tag, **wanted):
        return [attrs for name, attrs in self.elements if name == tag and wanted.items() <= attrs.items()]

    @property
    def buttons(self):
        return {words for form in self.forms for words in form.buttons}

    def value(self, name):
        return next(form.values.getlist(name)[-1] for form in self.forms if name in form.values)

    def error(self, name):
        """Returns the error shown beside that input."""
        notes = self.html.partition(f'id="{name}-notes">')[2]
        return re.match(r'<p class="error"[^>]*>(.*?)</p>', notes)[1]

    def press(self, button, typed=None, nth=0):
        form = [form for form in self.forms if button in form.buttons][nth]
        values = form.values.copy()
        for name, value in (typed or {}).items():
            assert name in form.inputs, f"the form has no input {name}"
            values.setlist(name, value if isinstance(value, list) else [value])
        values.update(form.buttons[button])
        return self.visitor.open("POST", form.action, data=values)

    def follow(self, **wanted):
        return self.visitor.get(self.all("a", **wanted)[0]["href"])

    def handle_starttag(self, tag, attributes):
        attrs = dict(attributes)
        self.elements.append((tag, attrs))
        name = attrs.get("name")
        if tag == "form":
            self._form = Form(attrs.get("action"))
            self.forms.append(self._form)
        elif self._form and tag in ("button", "textarea", "select", "input"):
            self._form.inputs.add(name)
            self._open, self._text, self._select = attrs, "", name if tag == "select" else None
            if tag == "input" and (attrs.get("type") != "checkbox" or "checked" in attrs):
                self._form.values.add(name, re.sub("[\r\n]", "", attrs.get("value", "")))
        elif (
            tag == "option"
            and self._select
            and ("selected" in attrs or self._select not in self._form.values)
        ):
            self._form.values[self._select] = attrs["value"]

    def handle_endtag(self, tag):
        self._words.append(" " if tag in _BLOCKS else "")
        if tag == "form":
            self._form = self._select = None
        elif self._form and tag == "textarea":
            self._form.values.add(self._open["name"], self._text.removeprefix("\n").replace("\n", "\r\n"))
        elif self._form and tag == "button" and self._open.get("type") != "button":
            sent = {self._open["name"]: self._open["value"]} if "name" in self._open else {}
            self._form.buttons.setdefault(self._text.strip() or self._open.get("aria-label"), sent)

    def handle_data(self, data):
        self._words.append(data)
        self._text += data


class Visitor:
    def __init__(self, api, base_url="http://localhost"):
        self.client, self._base_url = api.app.test_client(), base_url

    def open(self, method, path, follow=True, headers=None, **options):
        headers = {"Accept": "text/html", **(headers or {})}
        response = self.client.open(
            path, self._base_url, method=method, headers=headers, follow_redirects=follow, **options
        )
        page = Page(self, response)
        response.close()
        assert page.status != 500, page.text
        return page

    def get(self, path, **query):
        return self.open("GET", path, query_string=query or None)

    def post(self, path, values=None, **options):
        """Posts these values with a valid CSRF token, without using a form that the console offered."""
        return self.open(
            "POST", path, data={"csrf": self.get("/sign-in").value("csrf"), **(values or {})}, **options
        )

    def sign_in(self, token=ADMIN_TOKEN):
        return self.get("/sign-in").press("Sign in", {"token": token})

    @property
    def signed_in(self):
        return self.open("GET", "/rules", follow=False).status == 200


def visit(api):
    """Returns a visitor who is signed in with that API client's token."""
    visitor = Visitor(api)
    assert visitor.sign_in(api.token).path == "/"
    return visitor
