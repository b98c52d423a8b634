"""What an analyst reads of a case's documents, and what a team has gathered from them."""
