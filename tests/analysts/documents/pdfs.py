"""Small PDFs, drawn by a function for each page."""

import io

import pypdf
from reportlab.pdfgen.canvas import Canvas

from analysts.documents import read_bytes


def pdf(*pages, size=(612, 792), **options):
    canvas = Canvas(output := io.BytesIO(), pagesize=size, **options)
    for draw in pages:
        draw(canvas)
        canvas.showPage()
    canvas.save()
    return output.getvalue()


def edited(data, edit):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(data))
    edit(writer)
    writer.write(output := io.BytesIO())
    return output.getvalue()


def read(data, name="file.pdf"):
    (document,) = read_bytes(name, data)
    return document


def lines(document):
    return [" ".join(line.split()) for line in document.text.splitlines() if line]
