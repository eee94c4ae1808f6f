"""Reading what users have: tables, images, web pages and PDFs."""
